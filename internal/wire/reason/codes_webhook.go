package reason

// WebhookFailed is why an event was not delivered.
var WebhookFailed = define("webhook-failed", ExitFailure,
	"A webhook's receiver cannot be reached, or answers with a status outside 200 to 299.", "check the receiver, and the webhook's URL and secret")
