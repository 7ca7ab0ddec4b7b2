package doctor_test

import (
	"testing"
	"testing/fstest"

	"pawl/internal/device/doctor"
)

func TestAHawkbitClientBesideTheAgent(t *testing.T) {
	const link = "etc/systemd/system/multi-user.target.wants/ota.service"
	unit := &fstest.MapFile{Data: []byte("[Service]\nExecStart=/usr/bin/rauc-hawkbit-updater -s -c /etc/client.conf\n")}
	for name, c := range map[string]struct {
		root  fstest.MapFS
		fails bool
	}{
		"runs":           {fstest.MapFS{"proc/17/comm": {Data: []byte("rauc-hawkbit-up\n")}}, true},
		"enabled":        {fstest.MapFS{link: unit}, true},
		"masked":         {fstest.MapFS{link: unit, "etc/systemd/system/ota.service": {}}, false},
		"only installed": {fstest.MapFS{"usr/lib/systemd/system/ota.service": unit, "proc/17/comm": {Data: []byte("rauc\n")}}, false},
	} {
		if findings := doctor.CheckOtherUpdater(c.root); doctor.Failed(findings) != c.fails {
			t.Errorf("%s: got %+v", name, findings)
		}
	}
}
