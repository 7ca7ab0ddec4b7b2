package uplink_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"pawl/internal/wire/protocol"
)

const day = 24 * time.Hour

func TestALongPollFitsItsPath(t *testing.T) {
	// The limits are for the second day.
	for name, c := range map[string]struct {
		between                      obstacles
		checkIns, keepAlives, broken int
	}{
		"an open path":              {obstacles{}, 310, 0, 0},
		"the manual's nginx":        {obstacles{cutAfter: 5 * time.Minute, cutStatus: http.StatusGatewayTimeout}, 310, 0, 0},
		"504 after a minute":        {obstacles{cutAfter: time.Minute, cutStatus: http.StatusGatewayTimeout}, 1700, 0, 2},
		"502 after 30 seconds":      {obstacles{cutAfter: 30 * time.Second, cutStatus: http.StatusBadGateway}, 3700, 0, 4},
		"524 after 100 seconds":     {obstacles{cutAfter: 100 * time.Second, cutStatus: 524}, 960, 0, 2},
		"a reset after 4 minutes":   {obstacles{cutAfter: 4 * time.Minute}, 390, 0, 2},
		"a NAT of 30 seconds":       {obstacles{forgetAfter: 30 * time.Second}, 320, 5760, 2},
		"a NAT of 2 minutes":        {obstacles{forgetAfter: 2 * time.Minute}, 320, 640, 2},
		"a relay that goes quiet":   {obstacles{forgetAfter: 2 * time.Minute, relay: true}, 850, 850, 4},
		"a NAT in front of a proxy": {obstacles{forgetAfter: time.Minute, cutAfter: 2 * time.Minute}, 800, 1700, 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := startPath(t, c.between, "")
				first, second := p.during(day), p.during(day)
				if first.failures+second.failures > 0 || first.overdue+second.overdue > 0 {
					t.Errorf("the learning shows as a failure or an absence: %+v, then %+v", first, second)
				}
				if second.checkIns > c.checkIns || second.keepAlives > c.keepAlives || second.broken > c.broken || second.reports > 4 {
					t.Errorf("the second day took %+v", second)
				}
				if late := p.cancel(); late > time.Second {
					t.Errorf("a cancel was heard after %v", late)
				}
			})
		})
	}
}

func TestALongPollFollowsAPathThatChanges(t *testing.T) {
	for name, worse := range map[string]obstacles{"a proxy": {cutAfter: time.Minute}, "a NAT": {forgetAfter: time.Minute}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := startPath(t, obstacles{}, "")
				p.during(time.Hour)
				p.change(func() { p.obstacles = worse })
				if seen := p.during(time.Hour); seen.broken > 4 || seen.failures+seen.overdue > 0 {
					t.Errorf("when it came: %+v", seen)
				}
				p.change(func() { p.obstacles = obstacles{} })
				p.during(2 * time.Hour)
				if seen := p.during(time.Hour); seen.checkIns > 13 || seen.keepAlives > 0 {
					t.Errorf("after it went: %+v", seen)
				}
			})
		})
	}
}

func TestAnOutageIsNoticedAndTeachesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPath(t, obstacles{}, "")
		p.during(time.Hour)
		p.change(func() { p.down = true })
		if p.during(7 * time.Minute); p.link.Link().Up() {
			t.Error("a dead link counts as up")
		}
		p.during(time.Hour)
		p.change(func() { p.down = false })
		p.during(7 * time.Minute)
		if seen := p.during(10 * time.Minute); !p.link.Link().Up() || seen.checkIns > 3 || seen.keepAlives > 0 {
			t.Errorf("after the outage: %+v", seen)
		}
	})
}

func TestACancelThatIsDroppedComesWithinOnePoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPath(t, obstacles{forgetAfter: time.Minute}, "")
		p.during(2*time.Minute + 10*time.Second) // The NAT has just forgotten the first longer poll.
		if late := p.cancel(); late == 0 || late > 65*time.Second {
			t.Errorf("it was heard after %v", late)
		}
	})
}

func TestAPathThatCarriesNoPollShowsAndIsNotHammered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if seen := startPath(t, obstacles{cutAfter: time.Second}, "").during(time.Hour); seen.failures == 0 || seen.checkIns > 400 {
			t.Errorf("%+v", seen)
		}
	})
}

func TestPollsAreShortWhileAnAttemptMakesProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPath(t, obstacles{}, "")
		p.during(10 * time.Minute)
		p.change(func() { p.attempts = []protocol.Attempt{{State: protocol.Written}} })
		p.link.Changed()
		if seen := p.during(10 * time.Minute); seen.interval != time.Minute || seen.checkIns < 10 || seen.keepAlives < 30 {
			t.Errorf("in the attempt: %+v", seen)
		}
		p.during(time.Hour)
		if seen := p.during(time.Hour); seen.checkIns > 13 || seen.overdue > 0 {
			t.Errorf("while it waits for its reboot: %+v", seen)
		}
	})
}

func TestWhatTheFleetCanAskOfATimedPoll(t *testing.T) {
	for asked, want := range map[string]struct{ least, most int }{
		"":                     {4, 6},
		"3600":                 {24, 31},
		"1":                    {48, 105},
		"0":                    {4, 6},
		"-5":                   {4, 6},
		"soon":                 {4, 6},
		"4000000000":           {4, 6},
		"99999999999999999999": {4, 6},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := startPath(t, obstacles{nextPoll: asked}, "6h")
			first, second := p.during(day), p.during(day)
			if first.checkIns < want.least || first.checkIns > want.most || second.checkIns > 50 || first.interval != 6*time.Hour {
				t.Errorf("%q gives %+v, then %+v", asked, first, second)
			}
		})
	}
}

func TestACheckInByHandShortensThePauseThatIsUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPath(t, obstacles{}, "6h")
		p.during(time.Minute)
		p.change(func() { p.nextPoll = "120" })
		p.link.CheckInNow(t.Context())
		p.during(time.Second)
		p.change(func() { p.nextPoll = "" })
		if seen := p.during(time.Hour); seen.checkIns != 1 {
			t.Errorf("the request is not followed just once: %+v", seen)
		}
	})
}
