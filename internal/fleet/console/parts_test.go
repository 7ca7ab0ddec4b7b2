package console

import (
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
)

func TestFormGivesEverySettingOfACampaign(t *testing.T) {
	typed := url.Values{
		"name": {" spring "}, "bundle": {"abc"}, "selector": {"site=lyon"}, "closed": {"on"}, "among": {"seen_within=1h"}, "waves": {"1%, 10 %;100"}, "max_failures": {"5"},
		"quorum": {"90"}, "soak": {"1h 30m"}, "silence": {"1d"}, "attempts": {"2"}, "approval": {"on"},
		"not_before": {"2027-01-31T22:00"}, "not_after": {"2027-02-28T06:00"}, "transition": {"t"}, "from_versions": {"1.9, 2.0,"},
		"via": {"def", ""}, "via_from": {"1.0,1.1", ""},
		"canaries": {"3"}, "manual_advance": {"on"}, "max_in_flight": {"20"}, "allow_downgrade": {"on"}, "count_written": {"on"},
	}
	want := fleet.Spec{
		Name: "spring", Bundle: "abc", Selector: "site=lyon", Closed: true, Among: "seen_within=1h", Waves: []int{1, 10, 100}, MaxFailurePercent: 5,
		QuorumPercent: 90, SoakSeconds: 5400, SilenceSeconds: 86400, Attempts: 2, Approval: true,
		NotBefore: time.Date(2027, 1, 31, 22, 0, 0, 0, time.UTC), NotAfter: time.Date(2027, 2, 28, 6, 0, 0, 0, time.UTC),
		Transition: "t", FromVersions: []string{"1.9", "2.0"}, Via: []fleet.Stone{{Bundle: "def", FromVersions: []string{"1.0", "1.1"}}},
		Canaries: 3, ManualAdvance: true, MaxInFlight: 20, AllowDowngrade: true, CountWritten: true,
	}
	got, err := readSpec(typed)
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
	form, _ := url.Parse(startAgain(want, want.NotBefore.Add(-time.Hour)))
	again, err := readSpec(form.Query())
	again.Name = want.Name
	if diff := cmp.Diff(want, again); diff != "" || err != nil {
		t.Errorf("started again: %v\n%s", err, diff)
	}
	for field, value := range reflect.ValueOf(got).Fields() {
		// The preview's id comes with the button that starts it.
		if value.IsZero() && field.Name != "Preview" {
			t.Errorf("the form cannot set %s", field.Name)
		}
	}
}

func TestMistypedSettingIsNamed(t *testing.T) {
	for field, typed := range map[string]string{"waves": "5, half", "soak": "2 days", "attempts": "1.5", "not_before": "tomorrow"} {
		_, err := readSpec(url.Values{field: {typed}})
		if err == nil || !strings.HasPrefix(err.Error(), strings.ReplaceAll(field, "_", " ")+` is "`+typed) {
			t.Errorf("%s=%s: %v", field, typed, err)
		}
	}
}

func TestCampaignOffersWhatFitsItsState(t *testing.T) {
	for state, want := range map[rollout.State]string{
		rollout.Running: "pause advance retry cancel recall", rollout.Paused: "resume retry cancel recall", rollout.Halted: "resume retry cancel recall",
		rollout.Completed: "pause retry cancel recall", rollout.Cancelled: "recall", rollout.Recalled: "",
	} {
		var offered []string
		for _, button := range campaignControls(fleet.Campaign{
			Kind: rollout.KindInstall, State: state, Waves: []fleet.Wave{{Number: 1, OpenedAt: time.Now()}, {Number: 2}},
			Total: fleet.Tally{Progress: map[rollout.Progress]int{rollout.Failed: 1}},
		}, nil, true, true) {
			offered = append(offered, button.Do)
		}
		if got := strings.Join(offered, " "); got != want {
			t.Errorf("a campaign that is %s offers %q, want %q", state, got, want)
		}
	}
}

func TestBar(t *testing.T) {
	for name, test := range map[string]struct {
		tally fleet.Tally
		want  []segment
	}{
		"no devices": {},
		"a cell each": {fleet.Tally{Devices: 4, Succeeded: 2, Failed: 1, Pending: 1},
			[]segment{{good, "0.00%", "25.00%"}, {good, "25.00%", "25.00%"}, {bad, "50.00%", "25.00%"}, {quiet, "75.00%", "25.00%"}}},
		"too many for cells": {fleet.Tally{Devices: 100_000, Succeeded: 75_000, Underway: 25_000},
			[]segment{{good, "0.00%", "75.00%"}, {busy, "75.00%", "25.00%"}}},
	} {
		if diff := cmp.Diff(test.want, bar(test.tally)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestEveryConditionIsExplainedAndAlarmsStandOut(t *testing.T) {
	for _, condition := range rollout.Conditions() {
		shown := toneOf(string(condition))
		if conditionMeanings[condition] == "" || condition.NeedsAttention() && shown != bad && shown != waiting {
			t.Errorf("%s is %s and means %q", condition, shown, conditionMeanings[condition])
		}
	}
}

func TestDuration(t *testing.T) {
	for seconds, want := range map[int]string{30: "30s", 600: "10m", 610: "10m10s", 5400: "1h30m", 36000: "10h", 90000: "1d1h"} {
		if got := duration(seconds); got != want {
			t.Errorf("%d seconds are %s, want %s", seconds, got, want)
		}
	}
}

func TestASentenceKeepsTheSpellingOfAName(t *testing.T) {
	for text, want := range map[string]string{"slot rootfs.1 is written": "Slot rootfs.1 is written.", "health_command: exit 1": "health_command: exit 1.", "done.": "Done.",
		"it soaks until 2027-01-04T13:00:00+01:00": "It soaks until 4 Jan 2027, 12:00 UTC."} {
		if got := sentence(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryKindOfNeedLeadsToAPage(t *testing.T) {
	ofCampaigns := []rollout.NeedKind{
		rollout.NeedHalted, rollout.NeedPaused, rollout.NeedExpired, rollout.NeedApproval, rollout.NeedAdvance, rollout.NeedSecondPerson, rollout.NeedStalled, rollout.NeedUnheard, rollout.NeedBlocked,
	}
	ofDevices := []rollout.NeedKind{rollout.NeedOwed, rollout.NeedUnhealthy, rollout.NeedForeign}
	for _, kind := range rollout.NeedKinds() {
		need := fleet.Need{Kind: kind}
		if slices.Contains(ofCampaigns, kind) {
			need.Campaign = 7
		} else if slices.Contains(ofDevices, kind) {
			need.Devices = 2
		}
		if len(linksFor(need)) == 0 {
			t.Errorf("a need of the kind %s leads nowhere", kind)
		}
	}
}

func TestEveryFilterOfDevicesIsReadAndSpelled(t *testing.T) {
	for field := range reflect.TypeFor[fleet.DeviceQuery]().Fields() {
		name := field.Tag.Get("query")
		if slices.Contains([]string{"", "selector", "sort", "count"}, name) {
			continue
		}
		picked := selection{(&visit{query: url.Values{name: {"true"}}}).deviceQuery()}
		if picked.Filter.Among() != name+"=true" || picked.Words() == "" {
			t.Errorf("%s is read as %q, and spelled %q", name, picked.Filter.Among(), picked.Words())
		}
	}
}
