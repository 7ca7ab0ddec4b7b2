package cli

import (
	"time"

	"pawl/internal/platform/tomlfile"
)

// durationFlag takes a duration as a plan or a config spells it, so also in days.
type durationFlag time.Duration

// Set implements pflag.Value.
func (d *durationFlag) Set(text string) error {
	duration, err := tomlfile.ParseDuration(text)
	*d = durationFlag(duration)
	return err
}

func (d *durationFlag) String() string {
	if *d == 0 {
		return "0" // The help leaves out a default that is spelled so.
	}
	return time.Duration(*d).String()
}

// Type implements pflag.Value.
func (*durationFlag) Type() string { return "duration" }
