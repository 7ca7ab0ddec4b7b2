package reason

// Why a fleet server refuses a request.
var (
	BadRequest = define("bad-request", ExitUsage,
		"A request to the fleet server has a mistake; the text names it.", "")
	TooLarge = define("too-large", ExitUsage,
		"A request to the fleet server is over a size limit.", "")
	Unauthenticated = define("unauthenticated", ExitFailure,
		"The fleet server does not know the token, or it is revoked, expired or suspended.", "ask an admin for a token; on the server, run: pawl-fleet recover-admin")
	Forbidden = define("forbidden", ExitFailure,
		"The token's role does not allow this.", "use a token with a higher role")
	TooManyAttempts = define("too-many-attempts", ExitFailure,
		"This address has presented too many wrong tokens.", "wait a minute and try again")
	NotFound = define("not-found", ExitFailure,
		"The fleet has no such device, campaign, bundle, token or queue item.", "")
	WrongState = define("wrong-state", ExitConflict,
		"The request does not fit the present state of what it names.", "")
	NameTaken = define("name-taken", ExitConflict,
		"The name is in use for something else.", "choose another name")
	Stale = define("stale", ExitConflict,
		"The action names something other than what the fleet has now, so it changed nothing.", "")
	BundleRecalled = define("bundle-recalled", ExitConflict,
		"The bundle is recalled, and no device in the recall's scope is given it.", "")
	UnknownBoard = define("unknown-board", ExitConflict,
		"The fleet has bundles for several boards, and does not know which is the device's.", "let it check in, or import it with a compatible column")
	FleetFrozen = define("fleet-frozen", ExitConflict,
		"The fleet's database went back in time, and the server issues nothing until a handover.", "review what devices hold, then sign a handover")
	BadDeviceList = define("bad-device-list", ExitUsage,
		"A CSV list of devices cannot be read. Nothing of it was imported.", "correct the file and import it again")
	BadDatabase = define("bad-database", ExitFailure,
		"The fleet's database or a backup of it cannot be used.", "")
	StoppedMidway = define("stopped-midway", ExitFailure,
		"A long job on the fleet server failed after a part of it was saved; the text says which part.", "")
	ServerBusy = define("server-busy", ExitFailure,
		"The fleet server is near its limit of connections, open files or memory, and keeps the rest for reports and operators.", "try again later")
)

// Why a device does not get through to its fleet.
var (
	NotEnrolled = define("not-enrolled", ExitFailure,
		"The fleet does not know the device's credential, and nothing vouches for a new one.",
		"put a valid enrolment token in fleet.enrolment_token_file, or give the device a client certificate")
	EnrolmentPending = define("enrolment-pending", ExitFailure,
		"The fleet knows this id, but not with this credential. An operator must admit it.", "admit the device from the fleet's queue, comparing the fingerprint")
	DeviceRevoked = define("device-revoked", ExitFailure,
		"An operator revoked the device's credential.", "delete the device's credential file, then admit its new one from the fleet's queue")
	FleetUnreachable = define("fleet-unreachable", ExitFailure,
		"The last check-in failed. The agent keeps trying, and loses no report.", "")
)

// What a fleet says of a campaign or a device.
var (
	CampaignHalted = define("campaign-halted", ExitRefused,
		"More devices of a wave failed than the campaign tolerates.", "look at the failed devices, then resume, cancel or recall the campaign")
	CampaignPaused = define("campaign-paused", ExitNotDone,
		"The campaign is paused, and holds its devices where they are.", "resume or cancel the campaign")
	Stranded = define("stranded", ExitFailure,
		"The device runs a recalled bundle, and has no way back.", "upload the bundle that it ran before, or give the recall a fallback")
	NoDevices = define("no-devices", ExitConflict,
		"The campaign has no device to update, so it has not succeeded.", "check the selector, and cancel the campaign if it is wrong")
	WouldDowngrade = define("would-downgrade", ExitOK,
		"The campaign would take the device to a lower version, which nobody has asked for.", "if that is meant, create a campaign for it now")
	SoakFailed = define("soak-failed", ExitFailure,
		"The device confirmed a release, and turned unhealthy or left it while its wave was watched.", "")
	AwaitingRelease = define("awaiting-release", ExitOK,
		"The device would move only because of an upgrade of the server or a restore, and waits for an operator.", "pawl-fleet queue release")
	CampaignEnded = define("campaign-ended", ExitSuperseded,
		"The campaign was cancelled or recalled.", "")
	CampaignRunning = define("campaign-running", ExitUnresolved,
		"The campaign waits for its devices or for a wave's soak time.", "")
	CampaignCompleted = define("campaign-completed", ExitOK,
		"Every wave is open, and enough devices have a result.", "")
	NoCampaign = define("no-campaign", ExitOK,
		"No campaign asks anything of the device.", "")
	AwaitingWave = define("awaiting-wave", ExitOK,
		"The device's wave has not opened yet.", "")
	AwaitingCheckIn = define("awaiting-check-in", ExitOK,
		"The server has something for the device, which has not fetched it yet.", "")
	DeviceUpdating = define("device-updating", ExitOK,
		"The device has accepted the campaign and is working on it.", "")
	DeviceSilent = define("device-silent", ExitFailure,
		"The device began to install and has not been heard from since. Its wave counts it as a failure.", "check the device's power and link")
	DeviceBehind = define("device-behind", ExitState,
		"The device's records are older than ones that it has reported before. It is given no install.",
		"reconcile it from the fleet's queue")
	AgentTooOld = define("agent-too-old", ExitFailure,
		"The campaign uses an intent field that the device's Pawl does not understand.", "first update it with a campaign that does without that field")
	DeviceRetired = define("device-retired", ExitOK,
		"An operator has taken the device out of service.", "nothing is needed, unless it is back in use: pawl-fleet device unretire")
	FleetActed = define("fleet-acted", ExitOK,
		"An operator or the server changed something about the device; the text says what.", "")
	RestoreProven = define("restore-proven", ExitState,
		"A device holds a statement that the authority signed and the database does not know.", "review what devices hold, then sign a handover")
)
