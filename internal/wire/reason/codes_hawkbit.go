package reason

// What the fleet knows of a device with a hawkBit client.
var (
	VersionReported = define("version-reported", ExitOK,
		"A hawkBit client has reported the version that it was given.", "")
	CountedWritten = define("counted-written", ExitOK,
		"A hawkBit client has written the bundle, and its campaign counts that. Nothing shows that it has booted.", "")
	OutcomeUnheard = define("outcome-unheard", ExitFailure,
		"A hawkBit client may have installed a bundle, and has not shown how that ended.", "")
	ActionClosed = define("action-closed", ExitConflict,
		"A hawkBit client gave feedback on an action that is over.", "")
)
