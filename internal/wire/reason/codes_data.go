package reason

// Reasons about the data that bundles cost.
var (
	OverDataBudget = define("over-data-budget", ExitFailure,
		"Fetching the bundle would pass the device's data budget.", "wait or, for an urgent fix, run: pawl waive-budget")
	NotStreamable = define("not-streamable", ExitFailure,
		"The bundle cannot be streamed, or not adaptively, and stream_only forbids a whole download.", "mend that or, to allow a whole download, run: pawl waive-budget")
	BudgetWaived = define("budget-waived", ExitOK,
		"An operator has let one intent's bundle be fetched, whatever the device's limits on data.", "")
)
