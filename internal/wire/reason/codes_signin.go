package reason

// What the fleet says of an identity provider, and of a bundle's signature.
var (
	ProviderFailed = define("provider-failed", ExitFailure,
		"The OpenID Connect provider cannot be reached, or its answer cannot be used. The fleet's own tokens still work.", "try again, or use a token")
	BundleRefused = define("bundle-refused", ExitFailure,
		"RAUC on the devices would refuse the bundle, by the keyring that the server has.", "sign it with a key that devices trust")
	BundleUnchecked = define("bundle-unchecked", ExitFailure,
		"The server has a keyring, and cannot check this bundle against it.", "start the server with --allow-unchecked-bundles to take such bundles")
)
