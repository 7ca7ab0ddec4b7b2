package reason

// Reasons to reject a statement, in the order that the checks run.
var (
	Oversized = define("oversized", ExitRejected,
		"The statement is larger than 64 KiB.", "submit the statement, not the bundle; for a long device list, sign several")
	Malformed = define("malformed", ExitRejected,
		"The input is not a compact JWS with a header that Pawl knows.", "submit the file exactly as it was signed")
	BadSignature = define("bad-signature", ExitRejected,
		"No trusted key of the right kind made the signature.", "sign with a key of the trust file, or first submit the handovers that lead to this key")
	ForeignDomain = define("foreign-domain", ExitRejected,
		"The statement is of another authority or epoch. Generations are compared only within one.",
		"sign for the epoch that pawl status shows, or first submit the handover to this one")
	RetiredDomain = define("retired-domain", ExitRejected,
		"The statement is of, or leads back to, an epoch that the device has left.", "sign for the epoch that pawl status shows")
	OutOfScope = define("out-of-scope", ExitRejected,
		"The statement is addressed to other devices.", "sign one whose scope includes this device")
	ScopeUnknown = define("scope-unknown", ExitRejected,
		"The device cannot find out its own id or compatible, so it cannot tell whether it is addressed.", "pawl doctor")
	BadField = define("bad-field", ExitRejected,
		"A field of the payload is missing, repeated, unknown or out of range.", "correct the payload and sign it again")
	NoTrust = define("no-trust", ExitRejected,
		"The device has no trust file, so it can verify nothing.", "set trust_file in the config")
)

// BadTrust is about a trust file or a key, not a statement.
var BadTrust = define("bad-trust", ExitFailure,
	"A trust file or a key cannot be used.", "pawl-fleet authority create writes a valid set")
