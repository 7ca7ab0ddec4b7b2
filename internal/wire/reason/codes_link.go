package reason

// What a device makes of a new slot's link to the fleet.
var (
	AwaitingLink = define("awaiting-link", ExitOK,
		"The device waits for its fleet to answer: to confirm a new slot, or to repeat an attempt that was given back.", "")
	StageAwaitsFleet = define("stage-awaits-fleet", ExitFailure,
		"No attempt on record installed the running slot, as is also so when the state has gone back in time. Its confirmed stage waits for the fleet's word, up to link_deadline.",
		"let the device check in or, if the stage has not run, run: pawl stage run --reason TEXT")
	LinkFailed = define("link-failed", ExitFailure,
		"A new slot did not reach the fleet within link_deadline, so it could not have been updated again.",
		"check the release's network, certificates and fleet settings")
	LinkUndecided = define("link-undecided", ExitFailure,
		"A new slot did not reach the fleet, and the old one has yet to show whether it can. This counts against no wave so far.", "")
	AttemptGivenBack = define("attempt-given-back", ExitFailure,
		"A new slot did not reach the fleet, or an attempt was cut short while a precondition waited, and the release was not at fault. The attempt is repeated, and counts against no budget or wave.", "")
)
