package sysclock

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"pawl/internal/platform/clock"
	"pawl/internal/platform/smallfile"
)

// Files below /run. Whoever sets the clock can touch one of the signFiles.
var signFiles = []string{"pawl/clock-set", "systemd/timesync/synchronized"}

// noteFile tells every process of Pawl that a sign has been seen in this boot.
const noteFile = "pawl/clock-trusted"

const (
	// maxStep is the jump of the clock that trust survives, such as a leap second.
	maxStep = time.Minute
	// watchInterval is well within the time for which an offset shows in the kernel.
	watchInterval = time.Minute
)

// Watch looks at the clock until it is trusted, so that no passing sign is
// missed while nobody asks for the time.
func (c Clock) Watch(ctx context.Context) {
	for {
		if now, _ := c.Now(); now.Trusted || c.Sleep(ctx, watchInterval) != nil {
			return
		}
	}
}

// kernelStatus is nil if the kernel does not tell it.
func kernelStatus() *unix.Timex {
	var status unix.Timex
	if _, err := unix.Adjtimex(&status); err != nil {
		return nil
	}
	return &status
}

// trusted reports whether the clock has been set in this boot, and has not jumped since.
func trusted(now clock.Instant, kernel *unix.Timex, runDir string) bool {
	// Slewing moves wall time and uptime alike, so only a jump moves this.
	bootedAt := now.Wall.Add(-now.Uptime())
	notePath := filepath.Join(runDir, noteFile)
	if noted(notePath, now.Boot, bootedAt) {
		return true
	}
	if kernel != nil && disciplined(kernel) {
		// Without the note, trust only ends with the sign.
		_ = os.MkdirAll(filepath.Dir(notePath), 0o755)
		_ = os.WriteFile(notePath, fmt.Appendf(nil, "%s %s\n", bootedAt.Format(time.RFC3339), now.Boot), 0o644)
		return true
	}
	return slices.ContainsFunc(signFiles, func(name string) bool {
		// A time outside this boot is from another one, or from before a jump.
		info, err := os.Stat(filepath.Join(runDir, name))
		return err == nil && info.ModTime().After(bootedAt) && info.ModTime().Before(now.Wall.Add(maxStep))
	})
}

func noted(path string, boot clock.BootID, bootedAt time.Time) bool {
	content, _ := smallfile.Read(path, smallfile.Value) // No note says nothing.
	when, notedBoot, _ := strings.Cut(strings.TrimSpace(string(content)), " ")
	notedAt, err := time.Parse(time.RFC3339, when)
	return err == nil && clock.BootID(notedBoot) == boot && bootedAt.Sub(notedAt).Abs() < maxStep
}

// disciplined reports whether a time daemon has compared the clock with a source.
// STA_UNSYNC does not tell: some leave it set to keep the kernel from writing the RTC.
func disciplined(status *unix.Timex) bool {
	const (
		// unknownMicros is what both errors are after a boot and after a jump.
		unknownMicros = 16_000_000
		// ntpdUnknown is that figure in seconds, which older ntpd writes as it starts.
		ntpdUnknown = 16
	)
	switch {
	case status.Status&unix.STA_PLL != 0 && status.Offset != 0:
		return true // BusyBox's ntpd hands over its offset, and no error.
	case status.Esterror == ntpdUnknown:
		return false
	}
	// The maximum error grows to unknown in nine hours offline. The estimate stays.
	return status.Maxerror < unknownMicros || status.Esterror < unknownMicros
}
