package scenario

// Place is where a device's process is about to do something, or has just done it.
type Place string

// The places.
const (
	// AtBoot is before the agent starts, and AtStep before each of its steps.
	AtBoot Place = "boot"
	AtStep Place = "step"
	// AtDisk is before each write or sync.
	AtDisk Place = "disk"
	// AtSlots is after RAUC was asked for them.
	AtSlots      Place = "slots"
	AtDispatch   Place = "dispatch"
	AtDispatched Place = "dispatched"
	// AtInstall is between RAUC's own steps.
	AtInstall Place = "install"
	AtMark    Place = "mark"
	AtMarked  Place = "marked"
	// AtHook and AtHookEnd are also those of RAUC's handlers.
	AtHook    Place = "hook"
	AtHookEnd Place = "hook-end"
	// AtHealth, AtReady and AtReboot are the product's commands.
	AtHealth Place = "health"
	AtReady  Place = "ready"
	AtReboot Place = "reboot"
	// AtPost, AtCommand and AtQuery are before an effect's target is called.
	AtPost    Place = "post"
	AtCommand Place = "command"
	AtQuery   Place = "query"
	// InTheGap is between an effect's dispatch and its receipt.
	InTheGap Place = "gap"
	// AtCheckIn is a request on its way to the fleet, AtAnswer the way back, and AtDelivery a file on its way to the device.
	AtCheckIn  Place = "check-in"
	AtAnswer   Place = "answer"
	AtDelivery Place = "delivery"
)

// Places are all of them.
var Places = []Place{
	AtBoot, AtStep, AtDisk, AtSlots, AtDispatch, AtDispatched, AtInstall, AtMark, AtMarked, AtHook, AtHookEnd,
	AtHealth, AtReady, AtReboot, AtPost, AtCommand, AtQuery, InTheGap, AtCheckIn, AtAnswer, AtDelivery,
}

// Trouble is a way for something to go wrong.
type Trouble string

// The troubles.
const (
	// None is when all goes well.
	None Trouble = ""
	// Error is an I/O error, an exit status or a refused connection, with nothing done.
	Error Trouble = "error"
	Lost  Trouble = "lost"
	// Late arrives after its sender has given up.
	Late      Trouble = "late"
	Repeated  Trouble = "repeated"
	LostReply Trouble = "lost-reply"
	LateReply Trouble = "late-reply"
	// Portal answers everything with a web page, and CatchAll as if it were the service.
	Portal   Trouble = "portal"
	CatchAll Trouble = "catch-all"
	// Crash is after the work is done. Stray leaves the work to a process in the background.
	Crash Trouble = "crash"
	Stray Trouble = "stray"
	Slow  Trouble = "slow"
)

// Troubles are what can go wrong at each place.
var Troubles = map[Place][]Trouble{
	AtDisk: {Error}, AtInstall: {Error}, AtHealth: {Error}, AtReady: {Error}, AtReboot: {Error, Slow},
	AtPost:     {Error, Lost, LostReply, Late, Portal},
	AtCommand:  {Error, Crash, Stray, Slow},
	AtQuery:    {Error, Portal, CatchAll},
	AtCheckIn:  {Lost, Late, Repeated, LostReply, LateReply},
	AtDelivery: {Lost, Late, Repeated},
}
