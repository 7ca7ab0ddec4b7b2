package reason

// ReportClipped is in a device's timeline when its reports begin to have texts that the fleet does not keep whole.
var ReportClipped = define("report-clipped", ExitOK,
	"The fleet has taken a device's report, and keeps only the start of texts in it that are too long.", "for the whole text, run pawl status on the device")
