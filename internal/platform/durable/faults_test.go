package durable_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"pawl/internal/platform/durable"
	"pawl/test/simdisk"
)

// payload is version n of a record: several pages, of which the middle one
// never changes, so that a commit skips it.
func payload(n int) []byte {
	changing := bytes.Repeat([]byte{byte('a' + n)}, 700)
	return slices.Concat(changing, bytes.Repeat([]byte("-"), 7600), changing, changing[:100*n])
}

type fault string

const (
	powerCut fault = "a power cut"
	kill     fault = "a kill"
	ioError  fault = "an I/O error"
)

// blow is a fault before a process's nth change to the disk.
type blow struct {
	fault fault
	at    int
}

// history is a record on a disk, and what its users have been told about it.
type history struct {
	disk *simdisk.Disk
	// told is the last version that a Read returned or a Commit acknowledged, and
	// tried the last that anyone began to write. Zero is no record.
	told, tried int
}

func newDisk(seed uint64) *simdisk.Disk {
	disk := simdisk.New(rand.New(rand.NewPCG(seed, 0)))
	_ = errors.Join(disk.Start().MkdirAll("/state"), disk.Start().MkdirAll("/mirror"))
	return disk
}

func open(process *simdisk.Process) *durable.Record {
	return durable.New(process, "/state", "/mirror", "record")
}

// use is one process that reads the record and writes the next version. It
// reports whether the blow fell, and fails if the record broke its word.
func (h *history) use(b blow) (struck bool, broken error) {
	process, changes := h.disk.Start(), 0
	defer process.Exit()
	process.Before = func(simdisk.Op, string) error {
		if changes++; changes != b.at {
			return nil
		}
		struck = true
		switch b.fault {
		case powerCut:
			h.disk.PowerCut()
		case kill:
			process.Exit()
		case ioError:
		}
		return syscall.EIO
	}
	err := open(process).With(context.Background(), func(tx *durable.Tx) error {
		save := tx.Commit
		switch read, err := tx.Read(); {
		case errors.Is(err, durable.ErrMissing) && h.told == 0:
			save = tx.Create
		case err != nil:
			return err
		default:
			version := int(read[0] - 'a')
			if version < h.told || !bytes.Equal(read, payload(version)) {
				broken = fmt.Errorf("read version %d after version %d was acknowledged", version, h.told)
			}
			h.told = version
		}
		h.tried++
		if err := save(payload(h.tried), 0); err != nil {
			return err
		}
		h.told = h.tried
		return nil
	})
	if err != nil && !struck {
		broken = err
	}
	return struck, broken
}

// play deals the blows to one process each, cuts the power, and reads again.
func play(seed uint64, exists bool, blows []blow) (lastStruck bool, broken error) {
	h := &history{disk: newDisk(seed)}
	if exists {
		blows = slices.Insert(slices.Clone(blows), 0, blow{})
	}
	for _, b := range blows {
		if lastStruck, broken = h.use(b); broken != nil {
			return lastStruck, broken
		}
	}
	h.disk.PowerCut()
	_, broken = h.use(blow{})
	return lastStruck, broken
}

func TestNothingAcknowledgedIsLost(t *testing.T) {
	t.Run("while it is made", func(t *testing.T) { exploreFaults(t, false, 2) })
	t.Run("while it is changed", func(t *testing.T) { exploreFaults(t, true, 3) })
}

// Each process is struck before each of its changes in turn, so the later ones
// are struck all through their recovery from the earlier ones' faults.
func exploreFaults(t *testing.T, exists bool, processes int) {
	var seed uint64
	var explore func(earlier []blow)
	explore = func(earlier []blow) {
		faults, last := []fault{powerCut, kill, ioError}, len(earlier) == processes-1
		if last {
			faults = faults[:1] // Every history ends in a power cut, which makes the others the same.
		}
		for _, fault := range faults {
			for at := 1; ; at++ {
				seed++
				blows := append(slices.Clone(earlier), blow{fault, at})
				struck, broken := play(seed, exists, blows)
				if broken != nil {
					t.Fatalf("seed %d, after %v: %v", seed, blows, broken)
				}
				if !struck {
					break
				}
				if !last {
					explore(blows)
				}
			}
		}
	}
	explore(nil)
	t.Logf("%d histories", seed)
}
