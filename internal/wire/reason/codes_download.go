package reason

// Reasons why a server cannot be reached.
var (
	Unreachable = define("unreachable", ExitFailure,
		"A server cannot be reached, or stopped sending. Pawl keeps trying.", "check the network, the proxy settings and the server")
	UntrustedServer = define("untrusted-server", ExitFailure,
		"A server's certificate is not one that this device trusts, as behind a captive portal.", "check the network, and the CA file in the config")
	ClockRejectsCertificate = define("clock-rejects-certificate", ExitFailure,
		"By this device's clock, a server's certificate is not valid yet, or not any more.", "set the clock; if it is right, renew the certificate")
	UnsafeRedirect = define("unsafe-redirect", ExitFailure,
		"A server redirected from HTTPS to HTTP, or in a circle.", "correct the server's redirect")
)

// Reasons why a bundle is not in the cache yet. None of them costs an attempt.
var (
	BadLocation = define("bad-location", ExitUsage,
		"A bundle's location is neither an absolute path nor a file, http or https URL.", "pawl submit FILE --bundle PATH|URL")
	BundleUnavailable = define("bundle-unavailable", ExitFailure,
		"The bundle's location has no such file, or its server answers with an error. Pawl keeps trying.",
		"put the bundle there, or run: pawl submit FILE --bundle PATH|URL")
	BundleMismatch = define("bundle-mismatch", ExitFailure,
		"What lies at the bundle's location has another size or digest than the intent names. It was not kept.",
		"put the right bundle there, or run: pawl submit FILE --bundle PATH|URL")
	PassExpired = define("pass-expired", ExitFailure,
		"A pass for a bundle is more than a day old, or its device has no install of that bundle to do.", "none: a device that needs the bundle gets a new pass by itself")
	ChunksMissing = define("chunks-missing", ExitFailure,
		"The bundle is a casync bundle, and RAUC could not get at its chunks.", "put the .castr directory beside the bundle, or set storepath in RAUC's [casync]")
	CacheFull = define("cache-full", ExitFailure,
		"The bundle does not fit into the cache. The download waits for room.", "free space on the cache's partition")
	StreamFailed = define("stream-failed", ExitFailure,
		"The bundle cannot be streamed, so it is downloaded. Where it does not fit, streaming is tried again.",
		"check the manifest hash, the network and that RAUC can stream, or make room for the bundle")
	CacheUnwritable = define("cache-unwritable", ExitFailure,
		"The bundle cache cannot be read or written.", "check the cache's directory and its partition")
)
