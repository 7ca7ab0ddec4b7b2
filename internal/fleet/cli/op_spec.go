package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

const specUsage = " NAME --bundle BUNDLE --selector SELECTOR"

// specFlags adds a campaign's settings to a command, and returns what reads them.
func specFlags(cmd *cobra.Command) func(name string) (fleet.Spec, error) {
	var (
		spec    fleet.Spec
		soak    time.Duration
		silence = rollout.DefaultSilence
		stones  []string
		among   fleet.DeviceQuery
	)
	flags, times := cmd.Flags(), []string{time.RFC3339}
	flags.StringVar((*string)(&spec.Bundle), "bundle", "", "the `BUNDLE`, by its name or the start of its SHA-256; or a version, for its bundle on each board")
	flags.StringVar(&spec.Selector, "selector", "", "a `SELECTOR` such as 'site=berlin|paris, ring!=canary, version<2.1', or all")
	flags.BoolVar(&spec.Closed, "closed", false, "keep out devices that match the selector only later")
	flags.IntSliceVar(&spec.Waves, "waves", nil, "the `PERCENTAGES` of devices reached after each wave (default 5,25,100)")
	flags.IntVar(&spec.Canaries, "canaries", 0, "put a first wave of `N` devices, all heard in the last day, ahead of the waves")
	flags.BoolVar(&spec.ManualAdvance, "manual-advance", false, "open no wave after the first until an operator advances")
	flags.IntVar(&spec.MaxInFlight, "max-in-flight", 0, "let at most `N` devices work on it at one time (default: any number)")
	flags.BoolVar(&spec.AllowDowngrade, "allow-downgrade", false, "also take down devices that come to run a higher version later")
	flags.BoolVar(&spec.CountWritten, "count-written", false, "count a hawkBit device that reports no version as a success once it has written the bundle")
	flags.IntVar(&spec.MaxFailurePercent, "max-failures", 0, "halt when more than this `PERCENT` of a wave fails")
	flags.IntVar(&spec.QuorumPercent, "quorum", 100, "open the next wave once this `PERCENT` of a wave has a result")
	flags.Var((*durationFlag)(&soak), "soak", "watch a finished wave for this `DURATION` before the next opens")
	flags.Var((*durationFlag)(&silence), "silence", "count a device as failed if it is silent for this `DURATION` during an install or after its reboot")
	flags.IntVar(&spec.Attempts, "attempts", rollout.DefaultAttempts, "let each device make `N` attempts by itself")
	flags.BoolVar(&spec.Approval, "approval", false, "let devices install only after an approval")
	flags.TimeVar(&spec.NotBefore, "not-before", time.Time{}, times, "install no earlier than `TIME`, such as 2027-01-01T00:00:00Z")
	flags.TimeVar(&spec.NotAfter, "not-after", time.Time{}, times, "install no later than `TIME`")
	flags.StringVar(&spec.Transition, "transition", "", "a `NAME` for effects that run once per transition")
	flags.StringArrayVar(&spec.FromVersions, "from-version", nil, "install only on a device that runs `VERSION`; may be repeated")
	flags.StringArrayVar(&stones, "via", nil, "a stepping stone, as `BUNDLE=VERSION,...`: devices on these versions take that bundle first; may be repeated, oldest first")
	filterFlags(cmd, &among)
	cmdline.Require(cmd, "bundle", "selector")
	return func(name string) (fleet.Spec, error) {
		spec.Name, spec.SoakSeconds, spec.SilenceSeconds = name, int(soak.Seconds()), int(silence.Seconds())
		spec.Among = among.Among()
		// The server would take a zero for its default.
		if min(spec.Attempts, spec.QuorumPercent, spec.SilenceSeconds) < 1 {
			return spec, reason.Usage.Because("--attempts and --quorum must be at least 1, and --silence at least 1s")
		}
		for _, stone := range stones {
			bundle, versions, _ := strings.Cut(stone, "=")
			if bundle == "" || versions == "" {
				return spec, reason.Usage.Because("--via is %q", stone).Then("write it as BUNDLE=VERSION,VERSION, such as 1.9=1.0,1.1")
			}
			spec.Via = append(spec.Via, fleet.Stone{Bundle: digest.SHA256(bundle), FromVersions: strings.Split(versions, ",")})
		}
		return spec, nil
	}
}
