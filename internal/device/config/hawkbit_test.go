package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pawl/internal/device/config"
	"pawl/test/rig/rigtest"
)

func TestTheSecretOfAHawkbitClient(t *testing.T) {
	for name, c := range map[string]struct{ client, token, complaint string }{
		"its own":       {"[client]\n  target_name  = gw-1 \r\n  auth_token = own \r\n#gateway_token = shared\n[device]\nauth_token=other", "own", ""},
		"a gateway's":   {"[client]\ntarget_name=gw-1\ngateway_token=shared", "shared", ""},
		"a certificate": {"[client]\ntarget_name=gw-1\nssl_cert=cert.pem", "factory", ""},
		"no client":     {"", "factory", ""},
		"another id":    {"[client]\ntarget_name=gw-2\ngateway_token=shared", "", `the state names the device "gw-1", and target_name in`},
		"no id":         {"[client]\ngateway_token=shared", "", "target_name under [client]"},
		"a bare secret": {"shared", "", "client.conf:1:"},
	} {
		dir := t.TempDir()
		rigtest.Must(t, os.WriteFile(filepath.Join(dir, "token"), []byte("factory\n"), 0o600))
		if c.client != "" {
			rigtest.Must(t, os.WriteFile(filepath.Join(dir, "client.conf"), []byte(c.client), 0o600))
		}
		settings, err := config.Parse(dir+"/config.toml", []byte(`fleet = { url = "http://localhost", hawkbit_config = "client.conf", enrolment_token_file = "token" }`))
		rigtest.Must(t, err)
		token, err := settings.Fleet.EnrolmentToken("gw-1")
		if token != c.token || (err == nil) != (c.complaint == "") {
			t.Errorf("%s: got %q, %v", name, token, err)
		} else if err != nil && (!strings.Contains(err.Error(), c.complaint) || strings.Contains(err.Error(), "shared")) {
			t.Errorf("%s: the error is: %v", name, err)
		}
	}
}
