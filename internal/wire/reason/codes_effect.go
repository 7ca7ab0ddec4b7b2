package reason

// Reasons that stop a hook before it sends anything.
var (
	BadPlan = define("bad-plan", ExitBadPlan,
		"effects.toml cannot be read, has a mistake, or does not fit the manifest.", "correct the plan, and run: pawl plan check DIR")
	HookInput = define("hook-input", ExitBadPlan,
		"A variable, a file or a transition that the hook needs is missing or empty.", "correct the plan or the way the hook is called")
	Incompatible = define("incompatible", ExitRefused,
		"The bundle is for other hardware.", "install a bundle for this compatible, or list it in accept_compatible")
	CheckRefused = define("check-refused", ExitRefused,
		"A check or a precondition of the plan did not pass.", "")
	InstallerGone = define("installer-gone", ExitNotDone,
		"The RAUC that started the hook has ended, so the hook sends nothing more.", "install again")
	HookStopped = define("hook-stopped", ExitNotDone,
		"A signal told the hook to stop before it sent the effect.", "install again")
	EffectSuperseded = define("effect-superseded", ExitSuperseded,
		"The campaign that started this install is no longer the desired one, so the effect was not sent.", "")
	LedgerFull = define("ledger-full", ExitState,
		"The first release's Pawl takes no new effect once the ledger has 10,000 records. Later ones have no limit.",
		"install a bundle whose hook is a newer Pawl, or one without new effects")
	LedgerSpaceLow = define("ledger-space-low", ExitOK,
		"The filesystem that holds the ledger has room for fewer than 1,000 more effects.", "free space on it, and leave Pawl's own files alone")
)

// Reasons about one effect.
var (
	EffectDone = define("effect-done", ExitOK,
		"The target says that the effect is done.", "")
	EffectSkipped = define("effect-skipped", ExitOK,
		"A compensation did not run, because the effect that it compensates is not done on this device.", "")
	EffectOwed = define("effect-owed", ExitNotDone,
		"A plan declares the effect, and its hook has not run it: the install stopped first, or RAUC skipped the slot.",
		"install the bundle again; if RAUC skips the slot, set install-same=true for it")
	EffectAbandoned = define("effect-abandoned", ExitOK,
		"An effect is owed no longer, because only abandoned installs asked for it.", "")
	HookSkipped = define("hook-skipped", ExitNotDone,
		"An install has not called a slot's hook: it stopped first, or RAUC skipped the slot.",
		"install the bundle again; if RAUC skips the slot, set install-same=true for it")
	ReceiptReused = define("receipt-reused", ExitOK,
		"An effect is done and was not sent again, although its variables now have other values.", "if it should run with these, run: pawl effect redo")
	EffectNotDone = define("effect-not-done", ExitNotDone,
		"The effect did not happen, or is safe to run again.", "install again")
	EffectRunning = define("effect-running", ExitNotDone,
		"A hook, or a command that outlived one, still holds the effect's key.", "wait for it, or end it")
	QueryUnanswered = define("query-unanswered", ExitNotDone,
		"The target did not answer a query, so nothing was sent.", "install again once the target answers")
	EffectUnresolved = define("effect-unresolved", ExitUnresolved,
		"The effect may or may not have happened, and nothing proves that sending it again is safe.", "pawl effect list")
	EffectConflict = define("effect-conflict", ExitConflict,
		"The key was already used with other inputs.", "restore the inputs, or raise the effect's version to make it a new effect")
)

// Reasons about an operator's verdict on an effect.
var (
	EffectResolved = define("effect-resolved", ExitOK,
		"An operator's verdict on an effect is recorded.", "")
	EffectAssumed = define("effect-assumed", ExitOK,
		"What operators assume about the ledger's unknown past is recorded.", "")
	EffectRedo = define("effect-redo", ExitOK,
		"An operator's order to do a finished effect again is recorded.", "")
	ResolutionStale = define("resolution-stale", ExitSuperseded,
		"The verdict is about an earlier dispatch, and says nothing about the latest.", "pawl effect list")
	ResolutionContradicted = define("resolution-contradicted", ExitConflict,
		"The verdict contradicts what the ledger knows.", "to run a finished effect again, run: pawl effect redo")
	ResolutionForeign = define("resolution-foreign", ExitRejected,
		"The verdict names a ledger, a key or a dispatch that this device does not have.", "pawl effect list")
	NoSuchEffect = define("no-such-effect", ExitFailure,
		"No record, or more than one, matches the key or name.", "pawl effect list")
	LedgerWentBack = define("ledger-went-back", ExitOK,
		"The ledger may have forgotten effects, and now doubts those that it cannot rule out.", "")
	LedgerCreated = define("ledger-created", ExitOK,
		"A ledger was made that does not know what happened before it.", "")
)
