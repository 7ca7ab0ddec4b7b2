//go:build powercut

package powercut

import (
	"crypto"
	"fmt"
	"slices"
	"testing"

	"pawl/internal/fleet/authority"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

// place is where a statement puts a device.
type place struct {
	epoch      statement.Epoch
	generation statement.Generation
	digest     digest.SHA256
}

// ordering is an authority's own books on one device. Each statement supersedes
// all before it, so the device's place is one index, and that may never fall.
type ordering struct {
	*device
	places []place
	files  []string
	// acknowledged is the highest place that the device has ever claimed.
	acknowledged int
	// answers are those that the device owes its log.
	answers []reason.Entry
}

func newOrdering(d *device) *ordering {
	return &ordering{device: d, places: []place{{epoch: d.authority.Trust.Epoch}}, files: []string{""}}
}

func (o *ordering) newest() int { return len(o.places) - 1 }

func (o *ordering) sign(said statement.Statement, key crypto.Signer, name string) (file string, sum digest.SHA256) {
	signed, err := statement.Sign(said, key)
	rigtest.Must(o, err)
	return o.write(name+".jws", signed.Compact), signed.Digest()
}

// issue signs the next intent, which is a tombstone if it has no artifact.
func (o *ordering) issue(artifact statement.Artifact) int {
	intent := statement.Intent{Domain: o.authority.Trust.Domain, Generation: o.places[o.newest()].generation + 1, Scope: statement.Scope{All: true}, Action: statement.None}
	if artifact.Size > 0 {
		intent.Action, intent.Artifact, intent.Policy.Attempts = statement.Install, artifact, 3
	}
	file, sum := o.sign(intent, o.authority.Signing, fmt.Sprint(len(o.places), "-", intent.Action))
	o.places, o.files = append(o.places, place{intent.Epoch, intent.Generation, sum}), append(o.files, file)
	return o.newest()
}

func (o *ordering) issueInstall() int {
	return o.issue(statement.Artifact{SHA256: digest.Of(fmt.Append(nil, len(o.places))), Size: 1 << 20})
}

// issueHandover changes two records, and a cut may fall between them.
func (o *ordering) issueHandover() int {
	next := authority.New("acme", o.authority.Root, authority.NewKey())
	handover := statement.Handover{From: o.authority.Trust.Domain, To: next.Trust, Scope: statement.Scope{All: true}}
	file, _ := o.sign(handover, o.authority.Root, fmt.Sprint(len(o.places), "-handover"))
	o.authority = next
	o.places, o.files = append(o.places, place{epoch: next.Trust.Epoch}), append(o.files, file)
	return o.newest()
}

// forge signs a far higher generation with a key that the device does not trust.
func (o *ordering) forge() (file string) {
	intent := statement.Intent{Domain: o.authority.Trust.Domain, Generation: 1 << 40, Scope: statement.Scope{All: true}, Action: statement.None}
	file, _ = o.sign(intent, authority.NewKey(), "forged")
	return file
}

// answered checks what the device said to the statement at index, if it said anything.
func (o *ordering) answered(index int, said result) {
	answer, ok := o.note(said)
	switch {
	case !ok:
	case answer.Decision == reason.Accepted || answer.Decision == reason.Duplicate:
		o.require(index > o.acknowledged || answer.Decision == reason.Duplicate, nothingStale, "statement %d is accepted after %d", index, o.acknowledged)
		o.acknowledged = max(o.acknowledged, index)
	case answer.Code == reason.RetiredDomain && o.places[index].generation == 0: // It has followed that handover before.
		o.acknowledged = max(o.acknowledged, index)
	default:
		o.require(index < o.newest(), nothingStuck, "the newest statement is refused: %s", said)
	}
}

func (o *ordering) note(said result) (answer reason.Entry, ok bool) {
	if !said.into(&answer) {
		o.require(said.exit < 0, nothingStuck, "no answer: %s", said)
		return answer, false
	}
	o.count("answers to statements")
	if answer.Decision != reason.Duplicate {
		o.answers = append(o.answers, answer)
	}
	return answer, true
}

// shown checks a status, which is itself an acknowledgement.
func (o *ordering) shown(status protocol.Status) {
	at := place{epoch: status.Epoch}
	if status.Desired != nil {
		at.generation, at.digest = status.Desired.Generation, status.Desired.Digest
	}
	index := slices.Index(o.places, at)
	o.require(!status.Reconciling, nothingLost, "the device is reconciling")
	o.require(index >= 0, nothingInvented, "the device is at %+v, which nobody signed", at)
	o.require(index >= o.acknowledged, nothingLost, "the device is back at statement %d, after it acknowledged %d", index, o.acknowledged)
	o.acknowledged = max(o.acknowledged, index)
}

func (o *ordering) checkLog() {
	log := ask[[]protocol.LogEntry](o.device, "log")
	for _, answer := range o.answers {
		saved := slices.ContainsFunc(log, func(entry protocol.LogEntry) bool {
			return entry.Decision == answer.Decision && entry.Text == answer.Text
		})
		o.require(saved, nothingLost, "the log lacks the answer %s: %s", answer.Decision, answer.Text)
	}
}

// roughStep sends or asks one thing, and stops the device somewhere in that.
func (o *ordering) roughStep() {
	index := o.newest()
	// Nothing can be signed in a new epoch until the device is known to be there.
	handingOver := index > o.acknowledged && o.places[index].generation == 0
	switch choice := o.random.IntN(12); {
	case choice < 2:
		var status protocol.Status
		if o.runRoughly("status").into(&status) {
			o.shown(status)
		}
		return
	case choice < 3:
		answer, ok := o.note(o.runRoughly("submit", o.forge()))
		o.require(!ok || answer.Decision == reason.Rejected, nothingStale, "a forged intent is %s", answer.Decision)
		return
	case handingOver, choice < 5 && index > 0: // The newest comes again.
	case choice < 7 && index > 0:
		index = 1 + o.random.IntN(index)
	case choice < 8:
		index = o.issueHandover()
	case choice < 9:
		index = o.issue(statement.Artifact{})
	default:
		index = o.issueInstall()
	}
	o.answered(index, o.runRoughly("submit", o.files[index]))
}

func liveThroughStatements(d *device) {
	o := newOrdering(d)
	for range 40 {
		// Looking repairs the state, so half of the steps must do that themselves.
		if o.roughStep(); d.random.IntN(2) == 0 {
			o.shown(d.status())
		}
	}
	o.shown(d.status())
	o.checkLog()
	d.complete()
}

func TestStatementsUnderRandomCuts(t *testing.T) { statementStory.play(t, liveThroughStatements) }

func TestStatementsCutAtEveryCall(t *testing.T) {
	for name, issue := range map[string]func(*ordering) int{"intent": (*ordering).issueInstall, "handover": (*ordering).issueHandover} {
		t.Run(name, func(t *testing.T) {
			o := newOrdering(newDevice(t))
			for call, finished := 1, false; !finished; call++ {
				index := issue(o)
				said := o.runAndCut(moment{call: call}, "submit", o.files[index])
				o.answered(index, said)
				o.shown(o.status())
				o.answered(index, o.run("submit", o.files[index]))
				finished = said.exit >= 0
			}
			o.checkLog()
		})
	}
}

// A killed writer leaves a record that reads as valid and is not on the disk. Whoever
// reads it next, and answers from it, must first make it last.
func TestAnswerAfterAKillAtEveryCallOutlastsACut(t *testing.T) {
	o := newOrdering(newDevice(t))
	for call, finished := 1, false; !finished; call++ {
		index := o.issueInstall()
		said := o.runUntil(moment{call: call}, o.tap.disarm, []string{"submit", o.files[index]})
		o.answered(index, said)
		o.shown(o.status())
		o.cut()
		o.shown(o.status())
		finished = said.exit >= 0
	}
}

func TestTombstoneOutlastsACut(t *testing.T) {
	o := newOrdering(newDevice(t))
	install, tombstone := o.issueInstall(), o.issue(statement.Artifact{})
	o.answered(install, o.run("submit", o.files[install]))
	o.answered(tombstone, o.runAndCut(moment{}, "submit", o.files[tombstone]))
	if replayed := o.run("submit", o.files[install]); replayed.exit != int(reason.ExitSuperseded) {
		t.Errorf("the old intent, replayed: %s", replayed)
	}
}
