package reason

// What a fleet says of the content of its bundles.
var (
	BundleDeleted = define("bundle-deleted", ExitConflict,
		"The bundle was deleted. The fleet remembers it, and gives it to no device.", "upload it again, or choose another bundle")
	BucketUnusable = define("bucket-unusable", ExitFailure,
		"The S3-compatible storage of the fleet's bundles is not named, cannot be reached, or refuses a request.", "")
)
