package scenario

import "time"

// This file is the vocabulary. A step's name is its verb, and its fields are its words. Whatever
// is left out is the plainest choice, so that a scenario gets simpler with each word that it loses.

// The set-up comes first.
type (
	// Noise seeds what no line says: small delays, ids, and which unsynced writes a power cut keeps.
	Noise struct {
		Seed uint64 `word:"bare"`
	}
	// Product names the effects that every release has.
	Product struct {
		Effects      []string
		InstallCheck bool
	}
	// Release says what is wrong with release 2 or 3.
	Release struct {
		Version string `word:"bare"`
		Health  Health `word:"bare"`
	}
	// Fleet gives the devices a server. Without one there is one device, which is sent files.
	Fleet struct{ AutoReconcile bool }
	// Operator is how the person who visits goes about it.
	Operator struct {
		// Forgetful leaves the releases that the slots show out of a lost ledger's past.
		Forgetful bool
		// Cautious calls every unknown attempt not done, without looking.
		Cautious bool
	}
	// Device adds one.
	Device struct {
		ID string `word:"bare"`

		// Bootloader is uboot unless it is named.
		Bootloader string
		Rescue     Rescue
		// IgnoresFallBack starts a failing side again, and BootsWithdrawn a withdrawn one after a slow reboot.
		IgnoresFallBack, BootsWithdrawn bool

		OldRAUC, SkipsSame, LeavesInactive, Handlers, PreventsLateFallback bool
		// LosesStatus has RAUC's status file where it can be lost.
		LosesStatus bool

		Mirrored, ManualReboot, ExternalConfirm, AsksReady, NoRTC bool
		// AsksAtEveryGate has the product asked about downloads and reboots, with a longest deferral.
		AsksAtEveryGate bool
		// InstallWindow and RebootWindow are as in the config. A run begins at 12:00.
		InstallWindow, RebootWindow string
		Download                    time.Duration

		// Cache keeps each 404 of its effects' services.
		Cache, SlowTargets, ClosesLocks bool

		// Flashed is the version of its factory image.
		Flashed string
		// Off waits for SwitchOn. Enrols has had no pawl init. Unholdable reports as the first release of Pawl did.
		SecondBoard, Off, Enrols, Unholdable bool
	}
)

// Versions are those of a product's releases.
var Versions = []string{"1", "2", "3"}

// Effects are those that a product can have. release.go in package sim says how each behaves.
var Effects = []string{"order", "event", "stamp", "calibrate", "count", "register", "firmware", "open", "close", "announce", "fuse"}

// Health is what is wrong with a release.
type Health string

// A sick release boots and fails its check. One that hangs does not get that far. One that is
// cut off from the fleet passes it, and so does one with a mistake in Pawl's settings.
// One that wears out passes, reboots a little later, and fails from then on. One that needs a cold start fails until the power does.
const (
	Sound          Health = ""
	Sick           Health = "sick"
	Hangs          Health = "hangs"
	CutOff         Health = "cut-off"
	Misconfigured  Health = "misconfigured"
	WearsOut       Health = "wears-out"
	NeedsColdStart Health = "needs-cold-start"
)

// Rescue is a kind of rescue slot.
type Rescue string

// A rescue slot has a bootname, or has none.
const (
	Named   Rescue = "named"
	Unnamed Rescue = "unnamed"
)

// Only these two let time pass. The steps after them happen at once.
type (
	// Wait is for a time.
	Wait struct {
		For time.Duration `word:"bare"`
	}
	// Until is for a device to come to a place, and to pass it so many times first.
	Until struct {
		Device string `word:"bare"`
		Place  Place  `word:"bare"`
		Skip   int
	}
)

// These happen to a device.
type (
	// SwitchOn starts one that is Off.
	SwitchOn struct{}
	// CutPower is for a time.
	CutPower struct{ For time.Duration }
	// Kill ends the process that has come to the place, or else the agent.
	Kill struct{}
	// Stall holds that process up.
	Stall struct{ For time.Duration }
	// Fail has the next thing that is done at a place go wrong.
	Fail struct {
		Place Place   `word:"bare"`
		How   Trouble `word:"bare"`
		// Lasting keeps the network down for the rest of the hook.
		Lasting bool
	}
	// FillDisk leaves no room.
	FillDisk struct{ For time.Duration }
	// ReadOnly has the state take no writes.
	ReadOnly struct{ For time.Duration }
	// Rot flips a bit in one copy of a record, or removes that copy.
	Rot struct {
		Record         string `word:"bare"`
		Second, Remove bool
		Bit            int
	}
	// Lose spoils both copies of a record, or removes them. With no record it removes all of the state.
	Lose struct {
		Record string `word:"bare"`
		Remove bool
	}
	// CopyData notes the data partition as it is.
	CopyData struct{}
	// OldData reboots with the data partition as it was then, or else at the first boot.
	OldData struct{}
	// Replay submits a statement again: the last one, or one so many before it.
	Replay struct{ Back int }
	// Forge submits a stranger's high generation.
	Forge struct{}
	// SetClock moves the time of day, or sets it to 1970.
	SetClock struct{ By time.Duration }
	// KillRAUC leaves its hook alive.
	KillRAUC struct{}
	// StallRAUC has it read no call for a while.
	StallRAUC struct{}
	// LoseStatus reboots with RAUC's status file empty.
	LoseStatus struct{}
	// InstallByHand is rauc install.
	InstallByHand struct {
		Version string `word:"bare"`
	}
	// FailReads makes the bootloader unreadable for some seconds.
	FailReads struct{}
	// BootMenu starts a rescue system, or the other side if that has run before.
	BootMenu struct{ Other bool }
	// Label lists the device at a site.
	Label struct {
		Site string `word:"bare"`
	}
)

// These are the operator's. One who sends files has Start, Cancel, BackUp, Restore, HandOver and Visit.
type (
	// Start is a campaign. One that has only the name of an earlier Preview starts that.
	Start struct {
		Name   string `word:"bare"`
		Bundle string

		Attempts            int
		Approval            bool
		NotBefore, NotAfter time.Duration
		From                []string
		// Via is a stepping stone. Transition ends the name of the release's own.
		Via, Transition string

		Site, NotSite, Below, AtLeast string

		// Waves are those before the last, in percent.
		Waves                                      []int
		Soak, Silence                              time.Duration
		MaxFailures, Quorum, MaxInFlight, Canaries int
		ManualAdvance, Closed, AllowDowngrade      bool
	}
	// Preview is a look at a campaign, which its start then names.
	Preview Start
	// Register gives the fleet a release's bundles, which a start also does if it has none.
	Register struct {
		Version        string `word:"bare"`
		FirstBoardOnly bool
	}
	// Cancel is for all devices, unless it names one.
	Cancel struct {
		Campaign string `word:"bare"`
		Device   string
	}
	// Approve is for all devices, unless it names one.
	Approve Cancel
	// Retry names one.
	Retry Cancel
	// Pause holds a campaign's devices.
	Pause struct {
		Campaign string `word:"bare"`
	}
	// Resume names the failures that the operator has seen, if it is Named.
	Resume struct {
		Campaign string `word:"bare"`
		Named    bool
		Failures int
	}
	// Advance may name the wave to open.
	Advance struct {
		Campaign string `word:"bare"`
		Wave     int
	}
	// Recall is for a campaign.
	Recall struct {
		Campaign  string `word:"bare"`
		Fallback  string
		ReuseSlot bool
	}
	// RecallBundle is for a release, or only the first board's bundle.
	RecallBundle struct {
		Version        string `word:"bare"`
		Fallback       string
		FirstBoardOnly bool
		ReuseSlot      bool
	}
	// Reinstate ends that.
	Reinstate struct {
		Version string `word:"bare"`
	}
	// BackUp saves what the authority knows.
	BackUp struct{}
	// Restore goes back to that, or else to the beginning.
	Restore struct {
		// Unannounced is without pawl-fleet restore, and Live even without a restart.
		Unannounced, Live bool
	}
	// HandOver begins a new epoch.
	HandOver struct{}
	// Outage stops the server, which then continues or is started again.
	Outage struct {
		For     time.Duration
		Restart bool
	}
	// Visit is an operator who does what the devices and the fleet ask for: verdicts, approvals, repairs.
	Visit struct{}
)

// steps has one of each.
var steps = []Step{
	Noise{}, Product{}, Release{}, Fleet{}, Operator{}, Device{}, Wait{}, Until{},
	SwitchOn{}, CutPower{}, Kill{}, Stall{}, Fail{}, FillDisk{}, ReadOnly{}, Rot{}, Lose{}, CopyData{}, OldData{}, Replay{}, Forge{},
	SetClock{}, KillRAUC{}, StallRAUC{}, LoseStatus{}, InstallByHand{}, FailReads{}, BootMenu{}, Label{},
	Start{}, Preview{}, Register{}, Cancel{}, Approve{}, Retry{}, Pause{}, Resume{}, Advance{}, Recall{}, RecallBundle{}, Reinstate{},
	BackUp{}, Restore{}, HandOver{}, Outage{}, Visit{},
}
