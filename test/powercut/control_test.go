//go:build powercut

package powercut

import "testing"

// The controls run the same program through the same checks, but the tap answers
// its syncs without making them. A rig that let this pass would prove nothing.

func TestControlWithoutSyncsLosesStatements(t *testing.T) {
	d := newDevice(t).withoutSyncs()
	liveThroughStatements(d)
	if !d.broken[nothingLost] {
		t.Errorf("the rig noticed only %v", d.broken)
	}
}

func TestControlWithoutSyncsRepeatsAnEffect(t *testing.T) {
	e := newEffects(newDevice(t).withoutSyncs())
	e.cutAt(afterWork, bare)
	if e.finish(e.run); !e.broken[nothingRepeated] {
		t.Errorf("the rig noticed only %v", e.broken)
	}
}

func TestControlWithoutSyncsInstallsOffTheRecord(t *testing.T) {
	b := newOfflineBoard(newDevice(t), "")
	b.offer("2")
	b.withoutSyncs()
	b.cutAt(moment{}, nil, b.rauc.RebootRequested)
	if b.check(); !b.broken[nothingLost] {
		t.Errorf("the rig noticed only %v", b.broken)
	}
}
