//go:build model

// Package model_test searches the Promela model of the protocol with spin, and replays its paths through the shipped code.
package model_test

import (
	"flag"
	"slices"
	"strings"
	"testing"
)

var full = flag.Bool("full", false, "search within the full bounds")

// No machine could hold the states of all the highest bounds at once, so each search raises some of them.
var (
	smallBounds = []bounds{
		{campaigns: 2, steers: 1},
		{campaigns: 1, steers: 1, handovers: 1, restores: 1},
		{campaigns: 1, steers: 1, delays: 2},
	}
	fullBounds = []bounds{
		{campaigns: 3, steers: 1},
		{campaigns: 3, handovers: 1},
		{campaigns: 2, steers: 2, handovers: 1},
		{campaigns: 2, steers: 1, restores: 1},
		{campaigns: 2, handovers: 1, restores: 1},
		{campaigns: 2, steers: 1, delays: 1},
		{campaigns: 1, steers: 2, handovers: 2, restores: 1},
		{campaigns: 1, steers: 1, handovers: 1, restores: 1, delays: 1},
		{campaigns: 1, steers: 2, delays: 2},
	}
)

func TestThePropertiesHoldInEveryState(t *testing.T) {
	searches := smallBounds
	if *full {
		searches = fullBounds
	}
	for _, within := range searches {
		t.Run(within.String(), func(t *testing.T) {
			pan := newModel(t, within).compile(*full)
			report := pan.search()
			if report.violated() != "" {
				p := pan.trail()
				t.Fatalf("%s, after:\n%sThe code follows this path: %t", report.violated(), p, replay(t, p) == nil)
			}
			states, err := report.states()
			if err != nil {
				t.Fatalf("%v\n%s", err, report)
			}
			t.Logf("%d states", states)
		})
	}
}

func TestASearchThatIsCutShortFails(t *testing.T) {
	pan := newModel(t, bounds{campaigns: 1}).compile(false)
	if _, err := pan.search().states(); err != nil {
		t.Fatal(err)
	}
	for option, want := range map[string]string{"-m20": "depth too small", "-w32": "MEMLIM"} {
		if _, err := pan.search(option).states(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s the search gives %v, want an error with %q", option, err, want)
		}
	}
}

// findPath returns a path to a state in which a condition holds. The full searches must cover its
// bounds, or they would say nothing about that state.
func findPath(t *testing.T, condition string, within bounds, switches ...string) path {
	t.Helper()
	if !slices.ContainsFunc(fullBounds, func(b bounds) bool { return b.covers(within) }) {
		t.Fatalf("no full search covers %s", within)
	}
	pan := newModel(t, within, append(switches, "FAULT=("+condition+")")...).compile(within.campaigns > 2)
	// The model has one assertion. pan's own, on the sizes of arrays, are worded otherwise.
	if report := pan.search(); !strings.HasPrefix(report.violated(), "assertion violated !(") {
		t.Fatalf("no state has %s:\n%s", condition, report)
	}
	return pan.trail()
}

// A model in which nothing happens would have every property.
func TestTheModelGetsThereAndTheCodeFollows(t *testing.T) {
	for _, each := range []struct {
		name, condition string
		within          bounds
		// shows is part of what the path must print.
		shows string
	}{
		{"an install and its confirmed stage", "booted != 0 && !stage_pending", bounds{campaigns: 1}, "confirmed stage of"},
		{"a hold on a written slot", "dev.held && STATE(dev) == written && !spare_is_primary", bounds{campaigns: 1, steers: 1}, "written, held"},
		{"a tombstone that withdraws a slot", "STATE(dev) == withdrawn", bounds{campaigns: 1, steers: 1}, "tombstone"},
		{"a way back", "BUNDLE(booted) == FACTORY", bounds{campaigns: 2}, "dispatches v1"},
		{"a restore that freezes the fleet", "db.frozen && report.desired == 0", bounds{campaigns: 1, restores: 1}, "> restore"},
		{"an install after a restore and a handover", "db.had_lost_campaign && EPOCH(booted) == 2", bounds{campaigns: 2, handovers: 1, restores: 1}, "> hand-over"},
		{"a conflict after an unannounced restore", "conflict", bounds{campaigns: 2, restores: 1}, "> go-back"},
	} {
		t.Run(each.name, func(t *testing.T) {
			p := findPath(t, each.condition, each.within)
			if !strings.Contains(p.String(), each.shows) {
				t.Errorf("the path does not show %q:\n%s", each.shows, p)
			}
			if d := replay(t, p); d != nil {
				t.Error(d)
			}
		})
	}
}
