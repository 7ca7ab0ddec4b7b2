package bus

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"

	"pawl/internal/device"
	"pawl/internal/device/progress"
	"pawl/internal/rauc"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const (
	// progressInterval paces progress, which changes no record.
	progressInterval = time.Second
	// heldInterval is for a held download that has not moved, and for a status that could not be read.
	heldInterval = 5 * time.Second
)

// properties are those of the interface, by name. A map is not changed once it is shown.
type properties = map[string]dbus.Variant

var progressProperties = []string{"DownloadedBytes", "DownloadPercent", "InstallPercent", "InstallStep"}

type inspection struct {
	bundle  digest.SHA256
	version string
}

// reading is one look at the device.
type reading struct {
	status    *protocol.Status
	progress  progress.Progress
	installed rauc.Progress
	// failed is whether the status could not be read.
	failed bool
	// recheck is how soon to look again if no record changes. Zero means never.
	recheck time.Duration
}

// show looks at the device, and signals what has changed. The records are read only with reread.
func (s *Service) show(ctx context.Context, reread bool) reading {
	s.reading.Lock()
	defer s.reading.Unlock()
	now := s.read(ctx, reread)
	if ctx.Err() != nil {
		return now // What a shutdown broke off is no news.
	}
	all := now.properties()
	changed, onlyProgress := difference(s.shown, all)
	if early := progressInterval - time.Since(s.signalled); onlyProgress && early > 0 {
		now.recheck = early
		return now
	}
	s.mu.Lock()
	s.shown = all
	s.mu.Unlock()
	if len(changed) > 0 {
		s.signalled = time.Now()
	}
	if len(changed) > 0 && s.conn != nil {
		_ = emit(s.conn, propertiesInterface+".PropertiesChanged", Name, changed, []string{}) // A lost bus ends serve.
	}
	switch fetching := now.progress.Phase.Fetching(); {
	case progress.Writing(now.status) || (fetching && (len(changed) > 0 || now.status.Hold == nil)):
		now.recheck = progressInterval
	case fetching || now.failed:
		now.recheck = heldInterval
	}
	return now
}

// difference returns the properties that have changed, and whether those are some and all about progress.
func difference(before, after properties) (changed properties, onlyProgress bool) {
	changed, others := properties{}, false
	for name, value := range after {
		if before[name].Value() != value.Value() {
			changed[name] = value
			others = others || !slices.Contains(progressProperties, name)
		}
	}
	return changed, len(changed) > 0 && !others
}

func (s *Service) read(ctx context.Context, reread bool) (now reading) {
	if reread || s.status == nil {
		status, err := s.device.Status(ctx)
		if ctx.Err() != nil {
			return reading{}
		} else if err != nil {
			status = device.WithHold(protocol.Status{Reconciling: true}, reason.Of(err))
		}
		s.status, s.failed = &status, err != nil
	}
	now.status, now.failed = s.status, s.failed
	var bundle digest.SHA256
	if desired := s.status.Desired; desired != nil {
		bundle = desired.Artifact.SHA256
	}
	now.progress = progress.Of(*s.status, s.device.CachedBytes(bundle))
	if progress.Writing(s.status) {
		ctx, cancel := context.WithTimeout(ctx, progressInterval)
		defer cancel()
		if installed, err := s.device.Writing(ctx); err == nil {
			s.installed = installed
		}
	} else {
		s.installed = rauc.Progress{}
	}
	now.installed = s.installed
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inspected.bundle == bundle {
		now.progress.Version = cmp.Or(now.progress.Version, s.inspected.version)
	}
	return now
}

func (r *reading) properties() properties {
	status, phase := r.status, r.progress.Phase
	desired, hold := cmp.Or(status.Desired, &protocol.Desired{}), cmp.Or(status.Hold, new(""))
	installed := r.installed.Percent
	if phase == progress.AwaitingReboot || phase == progress.Checking || phase == progress.Updated {
		installed = 100
	}
	all := properties{}
	set := func(name string, value any) { all[name] = dbus.MakeVariant(value) }
	set("Phase", string(phase))
	set("Generation", uint64(desired.Generation))
	set("Version", text(r.progress.Version))
	set("Notes", text(desired.Notes))
	set("Approved", desired.Approved)
	set("DownloadedBytes", uint64(r.progress.Bytes))
	set("TotalBytes", uint64(r.progress.TotalBytes))
	set("DownloadPercent", uint32(r.progress.DownloadPercent()))
	set("InstallPercent", uint32(installed))
	set("InstallStep", text(r.installed.Step))
	set("HoldCode", text(string(status.HoldCode)))
	set("HoldReason", text(*hold))
	set("HoldNext", text(status.HoldNext))
	set("RunningVersion", text(status.Observed.Version))
	set("Health", text(string(status.Observed.Health)))
	return all
}

// text replaces what a bus, or systemd's library in a client, would refuse the whole message for:
// bytes that are no UTF-8, NUL, and Unicode's noncharacters.
func text(outside string) string {
	return strings.Map(func(r rune) rune {
		nonCharacter := r&0xfffe == 0xfffe || (r >= 0xfdd0 && r <= 0xfdef)
		if r == 0 || nonCharacter {
			return '\uFFFD'
		}
		return r
	}, outside)
}
