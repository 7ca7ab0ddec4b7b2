package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// Fleet is the [fleet] table of a device's config.
type Fleet struct {
	// URL is the fleet server's public URL. Without it the device has no fleet.
	URL string `toml:"url"`
	// EnrolmentTokenFile holds the token that admits a new device. A device with
	// a client certificate needs none.
	EnrolmentTokenFile string `toml:"enrolment_token_file"`
	// HawkbitConfig is rauc-hawkbit-updater's config, which has the device's id and a secret that admits it.
	HawkbitConfig string `toml:"hawkbit_config"`
	// CredentialFile holds the device's own secret, which the uplink makes.
	// It defaults to DefaultCredentialFile in the state directory.
	CredentialFile string `toml:"credential_file"`
	// CAFile replaces the system's certificate authorities.
	CAFile   string `toml:"ca_file"`
	CertFile string `toml:"cert_file"`
	KeyFile  string `toml:"key_file"`
	// Labels are what the device says of itself. An operator's labels win.
	Labels map[string]string `toml:"labels"`
	// PollInterval, such as "6h", replaces the long poll on a metered link.
	PollInterval string `toml:"poll_interval"`
}

// DefaultCredentialFile is the credential's name in the state directory.
const DefaultCredentialFile = "fleet-credential"

// Enabled reports whether the device has a fleet.
func (f Fleet) Enabled() bool { return f.URL != "" }

// expectsURL reports whether the settings have something to enrol with.
func (f Fleet) expectsURL() bool {
	return f.EnrolmentTokenFile != "" || f.HawkbitConfig != "" || f.CertFile != ""
}

// check lists what is wrong with the settings.
func (f Fleet) check() (bad []badValue) {
	note := func(setting string, err error) {
		if err != nil {
			bad = append(bad, badValue{setting, strings.TrimPrefix(err.Error(), setting+" ")})
		}
	}
	if !f.Enabled() {
		if f.expectsURL() {
			note("fleet.url", errors.New("is missing, though other fleet settings are given"))
		}
		return bad
	}
	_, err := f.Server()
	note("fleet.url", err)
	if (f.CertFile == "") != (f.KeyFile == "") {
		note("fleet.cert_file", errors.New("and fleet.key_file go together"))
	}
	if len(f.Labels) > protocol.MaxLabels {
		note("fleet.labels", fmt.Errorf("has more than %d labels", protocol.MaxLabels))
	}
	for _, key := range slices.Sorted(maps.Keys(f.Labels)) {
		note("fleet.labels", protocol.CheckLabel(key, f.Labels[key]))
	}
	_, err = f.Interval()
	note("fleet.poll_interval", err)
	return bad
}

// Server is the parsed URL.
func (f Fleet) Server() (*url.URL, error) {
	server, err := url.Parse(f.URL)
	if err != nil || server.Host == "" || !httpclient.IsHTTP(server) {
		return nil, reason.BadConfig.Because("fleet.url is %q: it must be like https://fleet.example.com", f.URL)
	}
	return server, nil
}

// Interval is zero for a long poll.
func (f Fleet) Interval() (time.Duration, error) {
	if f.PollInterval == "" {
		return 0, nil
	}
	interval, err := time.ParseDuration(f.PollInterval)
	if err != nil || interval < time.Second || interval > protocol.MaxInterval {
		return 0, reason.BadConfig.Because(`fleet.poll_interval is %q: it must be from "1s" to "720h"`, f.PollInterval)
	}
	return interval, nil
}
