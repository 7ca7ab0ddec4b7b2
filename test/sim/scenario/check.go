package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// Bootloaders are those that are simulated.
var Bootloaders = []string{"uboot", "grub", "efi", "efi-order", "barebox", "try-once"}

// Records are those of a device's state.
var Records = []string{"identity", "campaign", "ledger", "log"}

var window = regexp.MustCompile(`^(12:[0-5]\d-12:[0-5]\d)?$`)

// Check names the first line that cannot be played.
func (s Scenario) Check() error {
	setUp, _ := s.Split()
	devices, hasFleet := map[string]Device{}, false
	for _, line := range setUp {
		d, isDevice := line.Step.(Device)
		if _, twice := devices[d.ID]; isDevice && twice {
			return fmt.Errorf("two devices are called %q; rename one", d.ID)
		} else if isDevice {
			devices[d.ID] = d
		}
		hasFleet = hasFleet || Verb(line.Step) == "fleet"
	}
	if len(devices) == 0 || len(devices) > 1 && !hasFleet {
		return fmt.Errorf("it has %d devices; give it one, or several and a fleet", len(devices))
	}
	for i, line := range s {
		if i >= len(setUp) && isSetUp(line) {
			return fmt.Errorf("%q belongs to the set-up; move it before the first step", line)
		}
		if err := cmp.Or(checkDevice(line, devices), checkWords(line.Step)); err != nil {
			return fmt.Errorf("in %q, %w", line, err)
		}
	}
	return nil
}

func checkDevice(line Line, devices map[string]Device) error {
	id := line.Device
	if until, waits := line.Step.(Until); waits {
		id = cmp.Or(until.Device, "?")
	}
	device, exists := devices[id]
	if id != "" && !exists {
		return fmt.Errorf("%q names no device of the set-up", id)
	}
	if exists && Verb(line.Step) == "lose-status" && !device.LosesStatus {
		return fmt.Errorf("%s keeps RAUC's status; give it loses-status", id)
	}
	return nil
}

func checkWords(step Step) (err error) {
	switch step := step.(type) {
	case Product:
		for _, effect := range step.Effects {
			err = cmp.Or(err, among(effect, "effect", Effects...))
		}
	case Release:
		err = cmp.Or(among(step.Version, "release that can be unsound", Versions[1:]...), among(step.Health, "health", Sick, Hangs, CutOff, Misconfigured, WearsOut, NeedsColdStart))
	case Device:
		err = cmp.Or(among(cmp.Or(step.Bootloader, Bootloaders[0]), "bootloader", Bootloaders...), among(cmp.Or(step.Rescue, Named), "rescue slot", Named, Unnamed),
			checkWindow(step.InstallWindow), checkWindow(step.RebootWindow), checkVersions(step.Flashed))
		if step.ID == "" {
			err = errors.New("the device has no id; give it one, such as gw-1")
		}
	case Until:
		err = among(step.Place, "place", Places...)
	case Fail:
		err = among(step.How, "trouble at "+string(step.Place), Troubles[step.Place]...)
	case Rot:
		err = among(step.Record, "record", Records...)
	case Lose:
		err = among(cmp.Or(step.Record, Records[0]), "record", Records...)
	case InstallByHand:
		err = checkVersions(cmp.Or(step.Version, "?"))
	case Start:
		err = checkVersions(step.Bundle, step.Via)
	case Preview:
		err = checkVersions(cmp.Or(step.Bundle, "?"), step.Via)
	case Register:
		err = checkVersions(cmp.Or(step.Version, "?"))
	case RecallBundle:
		err = checkVersions(cmp.Or(step.Version, "?"), step.Fallback)
	}
	return err
}

// checkVersions lets an empty one pass.
func checkVersions(versions ...string) (err error) {
	for _, version := range versions {
		err = cmp.Or(err, among(cmp.Or(version, Versions[0]), "release", Versions...))
	}
	return err
}

func checkWindow(text string) error {
	if !window.MatchString(text) {
		return fmt.Errorf("%q is no window; one that is shut from the run's second minute to its sixth is 12:06-12:02", text)
	}
	return nil
}

func among[Word ~string](word Word, what string, choices ...Word) error {
	if !slices.Contains(choices, word) {
		return fmt.Errorf("%q is no %s; choose one of %v", word, what, choices)
	}
	return nil
}
