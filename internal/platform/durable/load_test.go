package durable_test

import (
	"bytes"
	"errors"
	"slices"
	"syscall"
	"testing"

	"pawl/internal/platform/durable"
	"pawl/test/simdisk"
)

// withBrokenNames is a disk on which some names can be neither opened nor replaced.
type withBrokenNames struct {
	*simdisk.Process
	names []string
}

func (w withBrokenNames) Open(path string) (durable.File, error) {
	if slices.Contains(w.names, path) {
		return nil, syscall.EUCLEAN
	}
	return w.Process.Open(path)
}

func (w withBrokenNames) Create(path string) (durable.File, error) {
	if slices.Contains(w.names, path) {
		return nil, syscall.EUCLEAN
	}
	return w.Process.Create(path)
}

func (w withBrokenNames) Rename(from, to string) error {
	if slices.Contains(w.names, from) || slices.Contains(w.names, to) {
		return syscall.EUCLEAN
	}
	return w.Process.Rename(from, to)
}

func openWithout(disk *simdisk.Disk, names ...string) *durable.Record {
	return durable.New(withBrokenNames{disk.Start(), names}, "/state", "/mirror", "record")
}

func TestASpareStandsInForACopyThatCannotBeOpened(t *testing.T) {
	for i, broken := range copies {
		other := copies[1-i]
		for name, then := range map[string]func(*simdisk.Disk) *durable.Record{
			"it stays broken":          func(disk *simdisk.Disk) *durable.Record { return openWithout(disk, broken) },
			"it comes back, old":       func(disk *simdisk.Disk) *durable.Record { return open(disk.Start()) },
			"fsck removes it":          func(disk *simdisk.Disk) *durable.Record { disk.Remove(broken); return open(disk.Start()) },
			"the other breaks instead": func(disk *simdisk.Disk) *durable.Record { return openWithout(disk, other) },
		} {
			t.Run(broken+" "+name, func(t *testing.T) {
				disk := diskWith(t, payload(1))
				must(t, commit(openWithout(disk, broken), payload(2), 0))
				disk.PowerCut()
				disk.Rot(other, 3000)
				record := then(disk)
				wantContent(t, record, payload(2))
				must(t, commit(record, payload(3), 0))
			})
		}
	}
}

func TestAnOldSpareIsNeverBelieved(t *testing.T) {
	disk := diskWith(t, payload(1))
	wantContent(t, openWithout(disk, copies[1]), payload(1))
	must(t, commit(open(disk.Start()), payload(2), 0))
	disk.Rot(copies[0], 3000)
	disk.Rot(copies[1], 3000)
	if content, err := read(open(disk.Start())); !errors.Is(err, durable.ErrDamaged) {
		t.Errorf("read %.10q, %v", content, err)
	}
}

func TestARecordThatCannotBeOpenedIsNotLost(t *testing.T) {
	disk := diskWith(t, payload(1))
	if err := create(openWithout(disk, copies...), payload(2)); !errors.Is(err, syscall.EUCLEAN) {
		t.Errorf("creating it gave %v", err)
	}
	wantContent(t, open(disk.Start()), payload(1))
}

func TestNeitherCopyIsWrittenUnlessBothCanBe(t *testing.T) {
	cause := errors.New("the test forbids it")
	for name, c := range map[string]struct {
		record func(*simdisk.Disk) *durable.Record
		want   error
	}{
		"read-only": {func(disk *simdisk.Disk) *durable.Record {
			return durable.New(durable.ReadOnly(disk.Start(), cause), "/state", "/mirror", "record")
		}, cause},
		"no mirror": {func(disk *simdisk.Disk) *durable.Record {
			return durable.New(disk.Start(), "/state", "/absent", "record")
		}, nil},
		"no room to repair": {func(disk *simdisk.Disk) *durable.Record {
			disk.Remove(copies[1])
			disk.Full = true
			return open(disk.Start())
		}, syscall.ENOSPC},
	} {
		t.Run(name, func(t *testing.T) {
			disk := diskWith(t, payload(1))
			before, record := slices.Clone(disk.Content(copies[0])), c.record(disk)
			wantContent(t, record, payload(1))
			if peeked, err := record.Peek(); err != nil || !bytes.Equal(peeked, payload(1)) {
				t.Errorf("peeked %.10q, %v", peeked, err)
			}
			if err := commit(record, payload(2), 0); err == nil || (c.want != nil && !errors.Is(err, c.want)) {
				t.Errorf("a commit gave %v", err)
			}
			if !bytes.Equal(disk.Content(copies[0]), before) {
				t.Error("the first copy has changed")
			}
		})
	}
}
