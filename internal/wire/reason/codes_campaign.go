package reason

// Answers to a statement that was verified.
var (
	InstallAccepted = define("install-accepted", ExitOK,
		"An intent above the mark is now the desired one.", "")
	TombstoneAccepted = define("tombstone-accepted", ExitOK,
		"An intent to install nothing is now the desired one.", "")
	AlreadyAccepted = define("already-accepted", ExitOK,
		"The statement was applied before. It starts nothing new.", "")
	BelowMark = define("below-mark", ExitSuperseded,
		"A newer generation has been accepted.", "to install this bundle, sign it under a higher generation")
	GenerationConflict = define("generation-conflict", ExitConflict,
		"Two different intents carry the same generation, so the authority's counter cannot be trusted. Dispatch is held.",
		"submit a higher generation, or a handover")
	QueueDropped = define("queue-dropped", ExitOK,
		"An intent was superseded while it still had work waiting.", "")
	HandedOver = define("handed-over", ExitOK,
		"The device follows the next epoch. The mark restarts.", "")
	Approved = define("approved", ExitOK,
		"The desired intent was approved.", "")
	RetryGranted = define("retry-granted", ExitOK,
		"The desired intent may make one more attempt.", "")
	NotApplicable = define("not-applicable", ExitRejected,
		"A grant or a resolution names an intent, attempt or effect that is not in that situation.", "pawl status")
	Reconciling = define("reconciling", ExitState,
		"The device has lost its ordering and installs nothing until it is told its mark.",
		"submit a reconcile statement for the nonce in pawl status, or run: pawl recover campaign --mark GENERATION")
	Reconciled = define("reconciled", ExitOK,
		"The ordering resumes above the given generation.", "")
	WrongNonce = define("wrong-nonce", ExitRejected,
		"The statement answers a nonce that the device is not asking.", "sign it for the nonce in pawl status")
	Initialised = define("initialised", ExitOK,
		"The device's state was made.", "")
)

// Reasons for the state of an attempt.
var (
	AlreadyRunning = define("already-running", ExitOK,
		"Every image of the bundle already runs and no hook is left to run, so nothing was written.", "")
	InstallStarted = define("install-started", ExitOK,
		"The attempt passed the fence and was handed to RAUC.", "")
	InstallFinished = define("install-finished", ExitOK,
		"RAUC finished the install. The slot is not confirmed yet.", "")
	InstallFailed = define("install-failed", ExitFailure,
		"RAUC reported a failure.", "")
	InstallNotStarted = define("install-not-started", ExitFailure,
		"RAUC turned the request away before it began. This costs no attempt.", "")
	InstallInterrupted = define("install-interrupted", ExitFailure,
		"RAUC or the power went away, and the slots show no finished install.", "")
	EvidenceConflict = define("evidence-conflict", ExitFailure,
		"The slots fit neither a finished install nor an unfinished one. Dispatch is held.",
		"check the slot, then run: pawl attempt resolve ID --done|--not-done --reason TEXT")
	AttemptResolved = define("attempt-resolved", ExitOK,
		"An operator resolved an unknown attempt.", "")
	HealthPassed = define("health-passed", ExitOK,
		"The running slot passed its check and was marked good.", "")
	HealthFailed = define("health-failed", ExitFailure,
		"The running slot did not pass its check before the deadline.", "")
	FellBack = define("fell-back", ExitFailure,
		"The new slot had been primary, and the device came up on the old one.", "")
	SlotWithdrawn = define("slot-withdrawn", ExitOK,
		"The attempt was superseded before its reboot. Its slot is marked bad.", "")
	SlotOverwritten = define("slot-overwritten", ExitFailure,
		"A foreign install replaced the written slot before it was confirmed.", "")
)

// Things that the agent saw or did.
var (
	StaleIntent = define("stale-ticket", ExitSuperseded,
		"Delayed work reached the fence after its campaign had stopped being the desired one.", "")
	ForeignInstall = define("foreign-install", ExitRefused,
		"The pre-install handler refused an install that Pawl did not dispatch.", "submit an intent, or unset handlers.refuse_foreign")
	SlotsChanged = define("slots-changed", ExitOK,
		"A slot was written by an install that Pawl did not dispatch.", "")
	Rebooting = define("rebooting", ExitOK,
		"The agent is running reboot_command.", "")
	StageSkipped = define("stage-skipped", ExitSuperseded,
		"The confirmed stage of effects is owed, because nothing shows that the running release is wanted.",
		"if the release is wanted, submit its bundle under a higher generation, or run: pawl stage run --reason TEXT")
	StageRequested = define("stage-requested", ExitOK,
		"An operator asked for a confirmed stage that was owed.", "")
	WithdrawnSlotBooted = define("withdrawn-slot-booted", ExitSuperseded,
		"A slot booted though it was withdrawn. It runs no stage and is not confirmed, and the device returns to a confirmed slot if one boots.",
		"submit a higher generation with the bundle that should run")
	SlotDiscarded = define("slot-discarded", ExitOK,
		"A slot that must not boot is being marked bad.", "")
	LedgerMade = define("ledger-made", ExitOK,
		"A signed statement gave the device a new effect ledger.", "")
)

// Holds: why the device is not moving on by itself, or not yet.
var (
	InstallerUnreachable = define("installer-unreachable", ExitFailure,
		"RAUC does not answer on the system bus.", "pawl doctor")
	InstallerBusy = define("installer-busy", ExitFailure,
		"RAUC is busy with an install that Pawl did not dispatch.", "")
	InstallerStalled = define("installer-stalled", ExitFailure,
		"An install has run for longer than stall_after. Pawl never kills a writer.", "look at RAUC's log; restarting it or the device ends the attempt as interrupted")
	AwaitingWriter = define("awaiting-writer", ExitFailure,
		"The attempt of an older campaign has not ended yet.", "")
	AwaitingHealth = define("awaiting-health", ExitFailure,
		"The running slot is not confirmed yet, so the other one must not be overwritten.", "")
	AwaitingActivation = define("awaiting-activation", ExitFailure,
		"The bundle wrote only child slots, and their parent holds other images than the running one.", "rauc status mark-active SLOT")
	AwaitingReboot = define("awaiting-reboot", ExitFailure,
		"The device must reboot, and the config leaves that to a window or to its owner.", "reboot the device")
	RebootFailed = define("reboot-failed", ExitFailure,
		"reboot_command failed. It is tried again.", "correct reboot_command, or reboot the device")
	AwaitingApproval = define("awaiting-approval", ExitFailure,
		"The intent asks for an approval.", "pawl approve")
	AwaitingWindow = define("awaiting-window", ExitFailure,
		"The intent's not_before has not come, or the local install window is shut.", "")
	WindowExpired = define("window-expired", ExitFailure,
		"The intent's not_after has passed.", "submit a higher generation")
	ClockUntrusted = define("clock-untrusted", ExitFailure,
		"A time gates the next step, and nothing vouches for the clock.", "synchronise the clock, or set trust_rtc")
	AwaitingBackoff = define("awaiting-backoff", ExitFailure,
		"The next attempt waits for its back-off.", "")
	BudgetSpent = define("budget-spent", ExitFailure,
		"The last attempt did not succeed, and the intent may not make another by itself.", "pawl retry, or submit a higher generation")
	WrongVersion = define("wrong-version", ExitFailure,
		"The running version is not among the intent's from_versions.", "first install one of those versions")
	NotReady = define("not-ready", ExitFailure,
		"ready_command said no. It is asked again.", "")
	NotHeard = define("not-heard", ExitFailure,
		"A fleet device with no mirror_dir dispatches only an intent that it has heard in this boot.", "let the device check in, or submit the intent again")
	NoLocation = define("no-location", ExitFailure,
		"Nobody has said where the bundle is.", "pawl submit FILE --bundle PATH|URL")
	IntentTooNew = define("intent-too-new", ExitFailure,
		"A newer Pawl accepted the desired intent, and this one does not understand all of it.", "submit a higher generation without the newer fields")
	BundleUnsupported = define("bundle-unsupported", ExitFailure,
		"The bundle has no slot images. Bundles of artifacts alone are not supported.", "submit a higher generation")
	Drift = define("drift", ExitFailure,
		"The device no longer runs what it had confirmed.", "pawl retry, or submit a higher generation")
	StageWaiting = define("stage-waiting", ExitFailure,
		"The confirmed stage of effects failed. It is tried again.", "pawl effect list")
)
