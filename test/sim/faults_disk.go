package sim

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"pawl/internal/platform/durable"
	"pawl/test/sim/pairs"
	"pawl/test/sim/scenario"
)

func (b *board) harmDisk(step scenario.Step) bool {
	switch step := step.(type) {
	case scenario.FillDisk:
		b.disk.Full = true
		b.After(cmp.Or(step.For, time.Second), func() { b.disk.Full = false })
	case scenario.ReadOnly:
		b.freezeState(cmp.Or(step.For, time.Second))
	case scenario.Rot:
		return b.rot(step)
	case scenario.Lose:
		return b.lose(step)
	case scenario.CopyData:
		return b.copyData()
	case scenario.OldData:
		return b.putBackData()
	default:
		return b.refuse("%q does not happen to a device", scenario.Verb(step))
	}
	return true
}

func (b *board) copiesOf(record string) [2]string {
	return [2]string{path.Join(stateDir, record+".a"), path.Join(b.secondDir(), record+".b")}
}

func (b *board) inUse(record string) bool {
	probe := b.disk.Start()
	defer probe.Exit()
	return must(probe.Locked(path.Join(stateDir, record+".lock")))
}

// whole reports whether a record has two sound copies, and so can lose one.
func (b *board) whole(record string) bool {
	copies := b.copiesOf(record)
	return !b.inUse(record) && b.disk.Synced(copies[0]) && b.disk.Synced(copies[1]) &&
		bytes.Equal(b.disk.Content(copies[0]), b.disk.Content(copies[1]))
}

func (b *board) rot(step scenario.Rot) bool {
	if !b.whole(step.Record) {
		return false
	}
	file := b.copiesOf(step.Record)[0]
	if step.Second {
		file = b.copiesOf(step.Record)[1]
	}
	if b.disk.Rot(file, step.Bit); step.Remove {
		b.disk.Remove(file)
	}
	return true
}

// lose destroys both copies of a record, or else all of the state.
func (b *board) lose(step scenario.Lose) bool {
	lost := []string{step.Record}
	if step.Record == "" || b.inUse(step.Record) {
		b.reboot()
	}
	if step.Record == "" {
		lost, b.wiped = scenario.Records, true
		for _, file := range b.disk.Paths() {
			b.disk.Remove(file)
		}
	}
	for _, record := range lost {
		for _, file := range b.copiesOf(record) {
			// Each loss takes another bit, or a second one would mend the first.
			if b.disk.Rot(file, 37*b.blows%(8*durable.OverheadBytes)); step.Remove {
				b.disk.Remove(file)
			}
		}
		switch record {
		case "log":
			b.logLost = true
			b.truth.LogLost()
		case "ledger":
			b.truth.LedgerLost()
		case "identity":
			b.truth.IdentityLost()
		default:
			b.truth.OrderingLost()
		}
	}
	b.oldData = nil
	b.wakeAgent()
	return true
}

func (b *board) dataFiles() []string {
	return slices.DeleteFunc(b.disk.Paths(), func(file string) bool { return !strings.HasPrefix(file, stateDir) })
}

func (b *board) copyData() bool {
	if slices.ContainsFunc(scenario.Records, func(record string) bool { return !b.whole(record) }) {
		return false
	}
	b.oldData = map[string][]byte{}
	for _, file := range b.dataFiles() {
		b.oldData[file] = slices.Clone(b.disk.Content(file))
	}
	b.truth.DataCopied(b.stint.State == pairs.Dispatched)
	return true
}

// putBackData is a filesystem that goes back in time. Under a mirror it spares a record that has no other sound copy.
func (b *board) putBackData() bool {
	if b.oldData == nil {
		return false
	}
	if b.reboot(); !b.Mirrored {
		for _, file := range b.dataFiles() {
			b.disk.Remove(file)
		}
		for file, content := range b.oldData {
			b.disk.Replace(file, content)
		}
		b.truth.DataWentBack(b.server != nil && !b.restored)
		return true
	}
	for _, record := range scenario.Records {
		if file := b.copiesOf(record)[0]; b.whole(record) {
			b.disk.Replace(file, b.oldData[file])
		}
	}
	return true
}
