package reason

// What becomes of the files on a USB stick.
var (
	BadReport = define("bad-report", ExitRejected,
		"A file is no device's report, or is not as the device signed it. It changed nothing.", "fetch the report from the device again")
	ReportTaken = define("report-taken", ExitOK,
		"The fleet has taken a device's report from a file, as it would a check-in.", "")
	ReportRepeated = define("report-repeated", ExitOK,
		"The fleet has heard all that a report file says, so the file changed nothing.", "")
	ReportOld = define("report-old", ExitOK,
		"A report file is not known to be newer than the device's last word, so it changed nothing.",
		"if the device has lost its records or gone back in time, export to the stick again, and bring a new report")
	InboxFault = define("inbox-fault", ExitFailure,
		"The agent cannot read all of an inbox, or cannot write its report there.", "check the stick, or the directory in inbox_dirs")
	InboxPassedOver = define("inbox-passed-over", ExitOK,
		"An inbox has more old or unusable statements than are worth an entry each.", "")
)
