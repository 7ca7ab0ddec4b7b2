package api

import (
	"testing"
	"time"
)

func TestOnePollAtATimeTriesTheProxysLimit(t *testing.T) {
	var p proxyWait
	now := time.Now()
	expect := func(when string, asked, want int, wantTrial bool) {
		t.Helper()
		if wait, isTrial := p.grant(time.Duration(asked)*time.Second, now); int(wait.Seconds()) != want || isTrial != wantTrial {
			t.Fatalf("%s, %d seconds are granted as %v (a trial: %v)", when, asked, wait, isTrial)
		}
	}
	expect("at first", 290, 290, true)
	expect("during a trial", 290, 55, false)
	expect("for an agent of the first release", 47, 47, false)
	p.endTrial(20*time.Second, true, now)
	expect("after a device has hung up", 290, 290, true)
	p.endTrial(100*time.Second, true, now)
	expect("after a cut", 290, 95, true)
	p.endTrial(95*time.Second, false, now)
	expect("below the limit", 290, 95, false)
	now = now.Add(time.Hour)
	expect("later", 290, 290, true)
	p.endTrial(290*time.Second, false, now)
	expect("once the limit is gone", 285, 285, false)
}
