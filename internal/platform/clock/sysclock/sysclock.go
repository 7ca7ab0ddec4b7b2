// Package sysclock reads instants from the kernel.
package sysclock

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"pawl/internal/platform/clock"
	"pawl/internal/platform/smallfile"
)

// KernelBootIDFile holds an id that the kernel draws at every boot.
const KernelBootIDFile = "/proc/sys/kernel/random/boot_id"

// Clock is the kernel's clock. Its zero value is ready to use.
type Clock struct {
	// BootIDFile defaults to KernelBootIDFile.
	BootIDFile string
	// TrustRTC vouches for wall time that shows no sign of having been set.
	TrustRTC bool
}

// Now implements clock.Clock.
func (c Clock) Now() (clock.Instant, error) {
	path := cmp.Or(c.BootIDFile, KernelBootIDFile)
	content, err := smallfile.Read(path, smallfile.Value)
	if err != nil {
		return clock.Instant{}, fmt.Errorf("read boot_id_file: %w", err)
	}
	boot := clock.BootID(strings.TrimSpace(string(content)))
	if boot == "" {
		return clock.Instant{}, fmt.Errorf("read boot_id_file: %s is empty", path)
	}
	var uptime unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime); err != nil {
		return clock.Instant{}, fmt.Errorf("read CLOCK_BOOTTIME: %w", err)
	}
	now := clock.Instant{
		Boot:         boot,
		UptimeMillis: time.Duration(uptime.Nano()).Milliseconds(),
		Wall:         time.Now().UTC().Truncate(time.Millisecond),
	}
	now.Trusted = c.TrustRTC || trusted(now, kernelStatus(), "/run")
	return now, nil
}

// Sleep implements clock.Clock.
func (Clock) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
