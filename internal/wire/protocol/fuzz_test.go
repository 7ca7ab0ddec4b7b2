package protocol_test

import (
	"bytes"
	"testing"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

func FuzzParseReportFile(f *testing.F) {
	device := protocol.Credential{Device: "gw-1", Secret: "the device's own"}
	file := protocol.ReportFile{Stamp: "a stamp", Report: protocol.Report{Status: protocol.Status{Device: device.Device}}}
	signed, err := file.Sign(device, "a token")
	rigtest.Must(f, err)
	for _, seed := range [][]byte{signed, append([]byte("\uFEFF"), signed...), signed[:len(signed)/2], bytes.Replace(signed, []byte("gw-1"), []byte("gw-2"), 1)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		// Whatever a device writes must read back, be it any text.
		written := file
		written.Stamp = string(bytes.ToValidUTF8(content, nil))
		own, err := written.Sign(device, "")
		rigtest.Must(t, err)
		if back, err := protocol.ParseReportFile(own); err != nil || back.Stamp != written.Stamp {
			t.Fatalf("the stamp %q reads back as %q: %v", written.Stamp, back.Stamp, err)
		}

		read, err := protocol.ParseReportFile(content)
		if err != nil {
			if !reason.Is(err, reason.BadReport) || read.Key != "" {
				t.Fatalf("the refusal is %v, and leaves the key %q", err, read.Key)
			}
			return
		}
		if again, err := read.Sign(device, "a token"); err != nil || read.Key == device.ReportKey() && !bytes.Equal(again, signed) {
			t.Fatalf("an altered report passes as the device's: %s (%v)", again, err)
		}
	})
}
