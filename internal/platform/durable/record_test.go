package durable_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"pawl/internal/platform/durable"
	"pawl/test/simdisk"
)

var copies = []string{"/state/record.a", "/mirror/record.b"}

func create(record *durable.Record, content []byte) error {
	return record.With(context.Background(), func(tx *durable.Tx) error { return tx.Create(content, 0) })
}

func read(record *durable.Record) (content []byte, err error) {
	err = record.With(context.Background(), func(tx *durable.Tx) error {
		content, err = tx.Read()
		return err
	})
	return content, err
}

func commit(record *durable.Record, content []byte, reserveBytes int) error {
	return record.With(context.Background(), func(tx *durable.Tx) error {
		if _, err := tx.Read(); err != nil {
			return err
		}
		return tx.Commit(content, reserveBytes)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantContent(t *testing.T, record *durable.Record, want []byte) {
	t.Helper()
	if got, err := read(record); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("read %.40q, %v; want %.40q", got, err, want)
	}
}

func diskWith(t *testing.T, content []byte) *simdisk.Disk {
	disk := newDisk(0)
	must(t, create(open(disk.Start()), content))
	return disk
}

func TestEveryFlippedBitIsRepaired(t *testing.T) {
	content := []byte(`{"mark":42}`)
	disk := diskWith(t, content)
	record := open(disk.Start())
	for _, path := range copies {
		for bit := range 8 * (durable.OverheadBytes + len(content)) {
			disk.Rot(path, bit)
			wantContent(t, record, content)
			if disk.PowerCut(); !bytes.Equal(disk.Content(copies[0]), disk.Content(copies[1])) {
				t.Fatalf("bit %d of %s was not repaired", bit, path)
			}
			record = open(disk.Start())
			wantContent(t, record, content)
		}
	}
}

func TestACopyThatIsGoneOrOldIsMadeAgain(t *testing.T) {
	for i, path := range copies {
		for name, harm := range map[string]func(*simdisk.Disk, []byte){
			"gone":  func(disk *simdisk.Disk, _ []byte) { disk.Remove(path) },
			"empty": func(disk *simdisk.Disk, _ []byte) { disk.Replace(path, nil) },
			"old":   func(disk *simdisk.Disk, old []byte) { disk.Replace(path, old) },
		} {
			t.Run(filepath.Base(path)+" "+name, func(t *testing.T) {
				disk := diskWith(t, payload(1))
				old := slices.Clone(disk.Content(path))
				must(t, commit(open(disk.Start()), payload(2), 0))
				harm(disk, old)
				wantContent(t, open(disk.Start()), payload(2))
				disk.PowerCut()
				disk.Remove(copies[1-i])
				wantContent(t, open(disk.Start()), payload(2))
			})
		}
	}
}

func TestDamageIsNotAbsenceAndItsFilesAreKept(t *testing.T) {
	disk := newDisk(0)
	record := open(disk.Start())
	if _, err := read(record); !errors.Is(err, durable.ErrMissing) || len(disk.Paths()) > 0 {
		t.Fatalf("reading no record gave %v and left %v", err, disk.Paths())
	}
	must(t, create(record, payload(1)))
	if err := create(record, payload(2)); !errors.Is(err, durable.ErrExists) {
		t.Fatalf("creating over a valid record gave %v", err)
	}
	disk.Rot(copies[0], 3000)
	disk.Rot(copies[1], 9)
	damaged := slices.Clone(disk.Content(copies[0]))
	if _, err := read(record); !errors.Is(err, durable.ErrDamaged) {
		t.Fatalf("reading two damaged copies gave %v", err)
	}
	must(t, create(record, payload(3)))
	wantContent(t, record, payload(3))
	if !bytes.Equal(disk.Content(copies[0]+".damaged-1"), damaged) {
		t.Errorf("the damaged copy was not kept among %v", disk.Paths())
	}
}

func TestAFullDiskTakesOnlyWhatWasReserved(t *testing.T) {
	const reserveBytes = 20 << 10
	disk := diskWith(t, nil)
	must(t, commit(open(disk.Start()), nil, reserveBytes))
	disk.PowerCut()
	disk.Full = true
	record, fits := open(disk.Start()), bytes.Repeat([]byte("x"), reserveBytes)
	must(t, commit(record, fits, 0))
	if err := commit(record, slices.Concat(fits, fits), 0); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("a commit past the reserve gave %v", err)
	}
	wantContent(t, record, fits)
}

func TestOnlyChangedBlocksAreWritten(t *testing.T) {
	process, changes := diskWith(t, payload(1)).Start(), map[simdisk.Op]int{}
	record := open(process)
	wantContent(t, record, payload(1))
	process.Before = func(op simdisk.Op, _ string) error {
		changes[op]++
		return nil
	}
	if wantContent(t, record, payload(1)); len(changes) > 0 {
		t.Errorf("reading again cost %v", changes)
	}
	if must(t, commit(record, payload(2), 0)); changes[simdisk.Write] != 4 || changes[simdisk.Sync] != 2 {
		t.Errorf("changing two blocks of three cost %v, want 4 writes and 2 syncs", changes)
	}
}

func TestACopyThatIsTornAsTheDiskTurnsReadOnlyIsRepaired(t *testing.T) {
	for seed := range uint64(20) {
		disk := newDisk(seed)
		process, readOnly := disk.Start(), false
		record := open(process)
		must(t, create(record, payload(1)))
		process.Before = func(op simdisk.Op, path string) error {
			if readOnly = readOnly || op == simdisk.Sync && path == copies[1]; readOnly {
				return syscall.EROFS
			}
			return nil
		}
		if err := commit(record, payload(2), 0); !errors.Is(err, syscall.EROFS) {
			t.Fatalf("the commit gave %v", err)
		}
		wantContent(t, open(disk.Start()), payload(2))
		disk.PowerCut()
		disk.Remove(copies[0])
		wantContent(t, open(disk.Start()), payload(2))
	}
}

func TestWritersOnARealDiskTakeTurns(t *testing.T) {
	const writers = 20
	dir := filepath.Join(t.TempDir(), "var", "state")
	onDisk := func() *durable.Record { return durable.New(durable.OS{}, dir, dir, "record") }
	must(t, durable.OS{}.MkdirAll(dir))
	must(t, create(onDisk(), nil))
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			err := onDisk().With(t.Context(), func(tx *durable.Tx) error {
				content, err := tx.Read()
				return errors.Join(err, tx.Commit(slices.Concat(content, []byte("x")), 0))
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	wantContent(t, onDisk(), bytes.Repeat([]byte("x"), writers))
}

// Whatever a file holds, it is either exactly a frame that a commit could have
// written, with anything after it, or damage.
func FuzzFrame(f *testing.F) {
	disk := newDisk(0)
	_ = create(open(disk.Start()), []byte(`{"mark":42}`))
	valid := disk.Content(copies[0])
	f.Add(valid)
	f.Add(valid[:len(valid)-1])
	f.Add(bytes.ToUpper(valid))
	f.Add(slices.Concat(valid, []byte("padding")))
	f.Add(bytes.Replace(valid, []byte(" 0000000b "), []byte(" 7fffffff "), 1))
	f.Fuzz(func(t *testing.T, file []byte) {
		disk := newDisk(0)
		disk.Replace(copies[0], file)
		content, err := read(open(disk.Start()))
		if errors.Is(err, durable.ErrDamaged) {
			if bytes.HasPrefix(file, valid) {
				t.Fatal("padding spoiled a valid frame")
			}
			return
		}
		must(t, err)
		const summed = len("pawl 1 0000000000000001 0000000b ")
		want := fmt.Sprintf("pawl 1 %s %08x %x\n%s", file[7:23], len(content), sha256.Sum256(slices.Concat(file[:summed], content)), content)
		if !bytes.HasPrefix(file, []byte(want)) {
			t.Fatalf("%q was read as %q", file, content)
		}
	})
}
