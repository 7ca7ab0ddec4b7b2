package sim

import (
	"bytes"
	"path"
	"slices"
	"time"

	"pawl/internal/platform/durable"
)

// fault is one kind of trouble. A run suffers a random subset of them, since
// some hide others.
type fault string

const (
	powerCut    fault = "power cut"
	kill        fault = "kill"
	ioError     fault = "failed write or sync"
	fullDisk    fault = "full disk"
	oneCopy     fault = "copy rotted, removed or rolled back"
	lostState   fault = "lost state"
	stall       fault = "stalled process"
	hurry       fault = "campaign change mid-step"
	replay      fault = "replayed or forged statement"
	clockJump   fault = "clock jump"
	raucKilled  fault = "RAUC killed"
	raucStall   fault = "RAUC stalled"
	raucAmnesia fault = "RAUC status lost"
	byHand      fault = "install by hand"
	unreadable  fault = "bootloader unreadable"
	readOnly    fault = "read-only state"
	bootMenu    fault = "boot from the menu"
)

var faults = []fault{
	powerCut, kill, ioError, fullDisk, oneCopy, lostState, stall, hurry, replay, clockJump, raucKilled, raucStall, raucAmnesia, byHand,
	unreadable, readOnly, bootMenu,
}

// site is a kind of place at which a fault can strike. Its value is its weight:
// the rare places around an outside act would otherwise hardly be hit.
type site int

const (
	atDisk    site = 2
	atCall    site = 3
	atInstall site = 6
	atAct     site = 20
	// inTheGap is between an effect's dispatch and its receipt.
	inTheGap site = 120
)

// cycleWeight is about that of all the sites from an intent to its confirmation.
const cycleWeight = 900

// weather is what a run has to suffer.
type weather struct {
	storming bool
	faults   []fault
	// blows is how many more faults may strike, and lull the weight of the sites before the next.
	blows, lull int
	// flakiness is the percentage of requests, commands and messages that go wrong.
	flakiness int
	// restored is whether headquarters has ever lost its past.
	restored bool
}

func (w *world) drawWeather() {
	w.weather = weather{blows: 1 + w.random.IntN(10), lull: w.random.IntN(cycleWeight), flakiness: pick(w, 0, 20, 40)}
	w.faults = []fault{powerCut, pick(w, powerCut, kill, hurry, raucKilled)}
	for _, f := range faults {
		if w.oneIn(3) {
			w.faults = append(w.faults, f)
		}
	}
	w.logf("%d%% of requests go wrong, and the faults are %q", w.flakiness, w.faults)
}

func (w *world) suffers(f fault) bool { return w.storming && slices.Contains(w.faults, f) }

func (w *world) flaky() bool { return w.storming && w.random.IntN(100) < w.flakiness }

// calm ends the storm. Outages and stalls that have begun run their course.
func (w *world) calm() {
	w.logf("the faults stop")
	w.storming = false
	for _, b := range w.boards {
		b.skew, b.disk.Full = 0, false
		b.wakeAgent()
	}
}

// point is a place where time passes, other processes run and a fault may
// strike. It reports whether the process's next operation is to fail.
func (p *process) point(at site) (fails bool) {
	b, delay := p.board, 2*time.Millisecond
	if at == atInstall {
		delay = 100 * time.Millisecond
	}
	exposed := b.storming && !p.sheltered
	if exposed {
		b.lull -= int(at)
	}
	if exposed && b.lull < 0 && b.blows > 0 {
		f := pick(b.world, b.faults...)
		// A short lull puts the next fault into the recovery from this one.
		b.blows, b.lull = b.blows-1, b.random.IntN(pick(b.world, cycleWeight/30, cycleWeight/5, cycleWeight))
		b.count(string(f))
		// It strikes from outside, since it may end this very process.
		b.After(0, func() { b.strike(f, p) })
		if fails = f == ioError; f == stall || f == hurry {
			delay = pick(b.world, time.Second, 20*time.Second)
		}
	}
	p.pause(delay)
	return fails
}

func (b *board) strike(f fault, p *process) {
	if !b.powered {
		return
	}
	switch f {
	case powerCut:
		b.cutPower(b.upTo(pick(b.world, 5*time.Second, 5*keyLifetime)))
	case kill:
		if p == b.driver {
			p = b.agent
		}
		p.logf("is killed")
		p.kill()
	case fullDisk:
		b.disk.Full = b.storming
		b.After(b.upTo(30*time.Second), func() { b.disk.Full = false })
	case oneCopy:
		b.harmOneCopy(pick(b.world, records...))
	case lostState:
		b.lose(pick(b.world, records...))
	case hurry:
		b.director.Wake()
	case replay:
		b.replay()
	case clockJump:
		b.skew = pick(b.world, b.upTo(1000*time.Hour), -b.upTo(2*keyLifetime), time.Unix(0, 0).Sub(b.wall()))
	case raucKilled:
		b.killRAUC()
		b.later(5*time.Second, b.restartRAUC)
	case raucStall:
		b.stalled = b.rauc.StallService() == nil
		b.later(20*time.Second, b.resumeRAUC)
	case raucAmnesia:
		b.reboot()
		b.rauc.EmptyStatusFile()
		b.truth.StatusLost()
	case byHand:
		b.installByHand(pick(b.world, b.releases...))
	case unreadable:
		b.failReads()
	case readOnly:
		b.freezeState(b.upTo(healthDeadline))
	case bootMenu:
		b.bootFromMenu()
	case ioError, stall:
	}
}

var records = []string{"identity", "campaign", "campaign", "ledger", "ledger", "log"}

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

func (b *board) harmOneCopy(record string) {
	if !b.whole(record) {
		return
	}
	file := b.copiesOf(record)[b.random.IntN(2)]
	b.logf("%s: %s is harmed", b.id, file)
	if b.oneIn(4) {
		b.disk.Remove(file)
	} else {
		b.disk.Rot(file, b.random.Int())
	}
}

// afterPowerCut lets the data partition of a mirrored board go back to the last cut.
func (b *board) afterPowerCut() {
	if !b.suffers(oneCopy) || !b.Mirrored {
		return
	}
	for _, record := range []string{"campaign", "ledger"} {
		if file := b.copiesOf(record)[0]; b.whole(record) {
			earlier := b.backups[record]
			if b.backups[record] = slices.Clone(b.disk.Content(file)); earlier != nil {
				b.logf("%s: %s goes back in time", b.id, file)
				b.disk.Replace(file, earlier)
			}
		}
	}
}

// lose destroys both copies of a record, or else all of the state.
func (b *board) lose(record string) {
	lost, remove := []string{record}, b.oneIn(2)
	if b.oneIn(4) || b.inUse(record) {
		b.reboot()
	}
	if !b.powered && b.oneIn(2) {
		lost, remove, b.wiped = records, true, true
		for _, file := range b.disk.Paths() {
			b.disk.Remove(file)
		}
	}
	b.logf("%s loses %v", b.id, lost)
	for _, record := range lost {
		for _, file := range b.copiesOf(record) {
			if b.disk.Rot(file, b.random.IntN(8*durable.OverheadBytes)); remove {
				b.disk.Remove(file)
			}
		}
		switch delete(b.backups, record); record {
		case "log":
			b.truth.LogLost()
		case "ledger":
			b.truth.LedgerLost()
		case "identity":
			b.truth.IdentityLost()
		default:
			b.truth.OrderingLost()
		}
	}
	b.wakeAgent()
}
