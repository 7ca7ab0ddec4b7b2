package release_test

import (
	"testing"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

const overStones = "--transition to-3 --from-version 2.0 --via 1.0=0.9 --via 2.0=1.0"

// outstanding are the ways in which the release's server comes to owe devices a statement.
var outstanding = []struct {
	name, version string
	// The fleet is handed over between these two.
	before, afterHandover act
}{
	{name: "plain", version: "1.0", afterHandover: rolling("3.0", "--transition to-3 --attempts 2")},
	{name: "downgrade", version: "3.0", afterHandover: rolling("2.0", "")},
	{name: "first-stone", version: "0.9", afterHandover: rolling("3.0", overStones)},
	{name: "no-stone-fits", version: "0.1", afterHandover: rolling("3.0", overStones)},
	{name: "second-stone", version: "0.9", afterHandover: steps(rolling("3.0", overStones), attempting("confirmed", "1.0"))},
	{name: "after-the-stones", version: "1.0", afterHandover: steps(rolling("3.0", overStones), attempting("confirmed", "2.0"))},
	{name: "after-a-gap", version: "0.9", afterHandover: steps(rolling("3.0", "--from-version 2.1 --via 1.0=0.9 --via 2.1=2.0"), attempting("confirmed", "1.0"))},
	{name: "tombstone", version: "1.0", afterHandover: steps(rolling("3.0", ""), attempting("written", "3.0"), doing("cancel"))},
	{name: "stone-tombstone", version: "0.9", afterHandover: steps(rolling("3.0", overStones), attempting("written", "1.0"), doing("cancel"))},
	{name: "way-back", version: "1.0", afterHandover: steps(rolling("2.1", ""), attempting("confirmed", "2.1"), doing("recall"))},
	// Today's server would choose the 2.2 of the campaign that these devices skipped.
	{name: "other-way-back", version: "1.0", afterHandover: steps(
		func(s *story, name string, devices []*puppet) { s.roll("skipped-"+name, "2.2", "", devices...) },
		rolling("2.1", ""), attempting("confirmed", "2.1"), doing("recall"))},
	{name: "new-epoch", version: "1.0", before: rolling("3.0", "")},
	{name: "new-epoch-stone", version: "0.9", before: steps(rolling("3.0", overStones), attempting("confirmed", "1.0"))},
	{name: "new-epoch-retry", version: "1.0", before: steps(rolling("3.0", ""), attempting("rolled-back", "3.0")), afterHandover: doing("retry")},
	{name: "new-epoch-tombstone", version: "1.0", before: steps(rolling("3.0", ""), attempting("written", "3.0")), afterHandover: doing("cancel")},
}

// act is a step of a case, whose campaign has its name.
type act func(s *story, name string, devices []*puppet)

func rolling(version, flags string) act {
	return func(s *story, name string, devices []*puppet) {
		s.roll(name, version, "--max-failures 100 "+flags, devices...)
	}
}

func attempting(state, version string) act {
	return func(_ *story, _ string, devices []*puppet) {
		for _, p := range devices {
			p.attempt(state, version)
		}
	}
}

func doing(verb string) act {
	return func(s *story, name string, _ []*puppet) { s.do("campaign", verb, name) }
}

func steps(acts ...act) act {
	return func(s *story, name string, devices []*puppet) {
		for _, each := range acts {
			if each != nil {
				each(s, name, devices)
			}
		}
	}
}

// Each case has two devices to which the old server sent the same: one took it, and the other's reply was lost.
func TestAnUpgradeKeepsEveryOutstandingIntent(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		twins, sent := map[string][]*puppet{}, map[*puppet][]protocol.Delivery{}
		for _, c := range outstanding {
			twins[c.name] = []*puppet{s.enrol(c.name+"-took", c.version), s.enrol(c.name+"-lost", c.version)}
			steps(c.before)(s, c.name, twins[c.name])
		}
		s.handOver(s.rootKey)
		for _, c := range outstanding {
			for _, p := range twins[c.name] {
				p.take(p.report())
				p.report()
			}
			steps(c.afterHandover)(s, c.name, twins[c.name])
			for _, p := range twins[c.name] {
				sent[p] = p.report()
				same(t, c.name+": intents that the old server sent", len(intentsIn(t, sent[p])), 1)
			}
		}

		s.upgrade()
		same(t, "devices to release", s.toRelease(), nil)
		for _, c := range outstanding {
			took, lost := twins[c.name][0], twins[c.name][1]
			same(t, c.name+": what is sent again", lost.report(), sent[lost])
			took.take(sent[took])
			same(t, c.name+": what follows it", intentsIn(t, took.report()), nil)
		}
		same(t, "frozen", s.isFrozen(), false)
	})
}

func TestAnIntentThatCameBackAfterAnUpgradeCounts(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		earlyStick, earlyReply := s.shelve("exported-before-handover", "1.0"), s.enrol("sent-before-handover", "1.0")
		s.roll("early", "2.0", "", earlyStick, earlyReply)
		earlyStick.take(s.export("exported-before-handover"))
		earlyReply.take(earlyReply.report())
		s.handOver(s.rootKey)

		stick, superseded := s.shelve("exported", "1.0"), s.enrol("superseded", "1.0")
		s.roll("late", "2.0", "", stick, superseded)
		exported := s.export("exported")
		superseded.take(superseded.report())
		s.roll("newer", "3.0", "", superseded)
		s.do("campaign pause newer")

		s.upgrade()
		same(t, "the export", s.export("exported"), exported)
		stick.take(exported)
		for campaign, devices := range map[string][]*puppet{"early": {earlyStick, earlyReply}, "late": {stick, superseded}} {
			for _, p := range devices {
				p.attemptUnheard("confirmed", "2.0")
				p.hear()
				same(t, string(p.Status.Device), [2]string{s.progress(campaign, p), p.offered()}, [2]string{"succeeded", ""})
			}
		}
		same(t, "frozen", s.isFrozen(), false)
	})
}

func TestADeviceThatIsReconciledAfterAnUpgradeKeepsItsIntent(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		p := s.enrol("forgetful", "1.0")
		s.roll("first", "2.0", "", p)
		s.roll("for-another", "2.0", "", s.enrol("another", "1.0"))
		sent := p.report()
		p.loseOrdering()

		s.upgrade()
		s.do("queue reconcile forgetful")
		p.take(p.report())
		same(t, "the intent", p.report(), sent)
	})
}

func TestNewGenerationsStartAboveAllOfTheOldOnes(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		a, b, last, fresh := s.enrol("a", "1.0"), s.enrol("b", "1.0"), s.enrol("last", "1.0"), s.enrol("fresh", "1.0")
		s.do("campaign create waves --bundle 2.0 --waves 50,100 --selector id=a|b")
		waiting := a
		if a.offered() != "" {
			waiting = b
		}
		s.roll("newest", "3.0", "", last)
		s.do("campaign cancel newest")
		highest := intentsIn(t, last.report())[0].Generation

		s.upgrade()
		s.do("campaign advance waves")
		s.roll("new", "3.0", "", fresh)
		for _, p := range []*puppet{waiting, fresh} {
			same(t, string(p.Status.Device), intentsIn(t, p.report())[0].Generation, highest+statement.Generation(1))
		}
	})
}
