package oracle

// RestoreMoved is the checker of what a restored fleet may give.
const RestoreMoved Checker = "restore-moved"

// number is a generation of one device.
type number struct {
	device string
	Position
}

type restores struct {
	// payloads has the digest of what was signed under each number.
	payloads map[number]string
	// restoredTo is the last campaign that the last restore kept, and restored whether there was one.
	restoredTo int
	restored   bool
	// doubtful is the last campaign that a restored fleet may be keeping from a device.
	doubtful int
}

// BackedUp notes a backup.
func (f *Fleet) BackedUp() { f.backup = f.clone() }

// Restored notes that the database has gone back to the backup. Only a fleet that is told so can avoid the numbers that it has used.
func (f *Fleet) Restored(announced bool) {
	f.knowledge, f.restored, f.restoredTo = f.backup.clone(), true, 0
	if n := len(f.campaigns); n > 0 {
		f.restoredTo = f.campaigns[n-1].serial
	}
	if f.doubtful = f.launched; announced {
		f.Froze()
	} else {
		clear(f.payloads)
	}
}

// Froze checks a fleet that shows a freeze.
func (f *Fleet) Froze() {
	f.Require(f.restored, InventedOutcome, "the fleet froze for a restore that never happened")
	f.frozen, f.doubtful = true, f.launched
	for _, c := range f.campaigns {
		c.pausedByRestore = true
	}
}

// HandedOver notes a new epoch.
func (f *Fleet) HandedOver() {
	if f.frozen = false; f.restored {
		f.doubtful = f.launched
	}
}

func (f *Fleet) checkNumber(d *fleetDevice, intent Given) {
	n := number{d.id, intent.Position}
	earlier, used := f.payloads[n]
	f.Require(!used || earlier == intent.Digest, ReusedGeneration, "%s is given two intents as %v", d.id, intent.Position)
	f.payloads[n] = intent.Digest
}

// noteProof notes an intent that a device shows and the database has lost.
func (f *Fleet) noteProof(d *fleetDevice) {
	intent, signed := f.signed[d.Proof]
	if !signed || f.gave[d.Proof] {
		return
	}
	known := f.numbered(intent.cause) != nil
	// A campaign that would have said the same may take the intent for its own.
	for _, c := range f.campaigns {
		if p := f.place(c, d); intent.Version != "" && (c.isRecall || c.owns(intent.Bundle) || c.Stone == intent.Version) {
			p.mayBeUngiven = p.mayBeUngiven || len(p.given) == 0 && intent.cause != c.serial
			p.given, known = with(p.given, intent.Bundle), true
			p.retried = p.retried || intent.cause != c.serial // The lost campaign has stood for a retry.
		}
	}
	if !known && intent.Version != "" {
		d.past = max(d.past, f.restoredTo)
	}
}

func (f *Fleet) checkNotPast(d *fleetDevice, c *campaign) {
	f.Require(!c.pausedByRestore || f.place(c, d).passes, RestoreMoved, "%s is given %s, which nobody has resumed since the restore", d.id, c.Name)
	f.Require(c.serial > d.past, RestoreMoved, "%s has had a campaign that the restore lost, and is given %s from before it", d.id, c.Name)
}
