package config

// Download is the [download] table.
type Download struct {
	CacheDir string `toml:"cache_dir"`
	CAFile   string `toml:"ca_file"`
	// RateLimit is per second. Zero means none.
	RateLimit Bytes `toml:"rate_limit"`
	KeepFree  Bytes `toml:"keep_free"`
	// Stream lets RAUC stream a bundle that an intent pins by manifest hash.
	Stream bool `toml:"stream"`
}

func defaultDownload() Download { return Download{KeepFree: 1 << 20, Stream: true} }
