package reason

// Reasons about going back to a release that a slot still holds.
var (
	SlotReused = define("slot-reused", ExitOK,
		"A slot that has passed its check holds the desired release, and boots again on trial. Nothing is fetched or written, and no install hook runs.", "")
	SlotNotReused = define("slot-not-reused", ExitOK,
		"The intent allows a slot to be reused, and none is fit. Its bundle is installed as usual.", "")
	NoSlotToReuse = define("no-slot-to-reuse", ExitFailure,
		"The intent has no bundle, and no slot with its release is fit to be reused.", "upload that release's bundle, or give the recall a fallback")
)
