package reason

// What the product has said.
var (
	DownloadDeferred = define("download-deferred", ExitFailure,
		"download_ready_command said no. It is asked again, and what has arrived is kept.", "")
	RebootDeferred = define("reboot-deferred", ExitFailure,
		"reboot_ready_command said no. It is asked again.", "")
	DeferralExpired = define("deferral-expired", ExitOK,
		"A ready command has said no for as long as it may, and the device goes on.", "")
	EffectLater = define("effect-later", ExitNotDone,
		"An effect's precondition exited with 75. Under the agent it is asked again, which costs no attempt.", "")
	EffectResumed = define("effect-resumed", ExitOK,
		"An attempt no longer waits for a precondition.", "")
	InventoryFailed = define("inventory-failed", ExitFailure,
		"inventory_command failed, or printed a line that is no label.", "run the command on the device; it must print KEY=VALUE lines")
	BadSite = define("bad-site", ExitUsage,
		"The site file has a mistake, or names a fleet that has not accepted the device.", "correct the site file")
	SiteChanged = define("site-changed", ExitOK,
		"The agent has taken up new site settings, or another fleet URL.", "")
)
