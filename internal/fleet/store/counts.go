package store

import (
	"strconv"
	"strings"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// MaxCounts bounds a list of counts, since each device could have a version of its own.
const MaxCounts = 1000

// CountKind is what devices are counted by.
type CountKind string

// The kinds of sum.
const (
	ByCondition CountKind = "condition"
	// ByVersion also lists the versions that a selector's range may take in.
	ByVersion  CountKind = "version"
	ByQuestion CountKind = "question"
	byDomain   CountKind = "domain"
	byHolding  CountKind = "holding"
	byFreeze   CountKind = "heard"
	byUnheld   CountKind = "unheld"
	byUnlinked CountKind = "unlinked"
	ByNeed     CountKind = "need"
	byInterval CountKind = "interval"
	// RetiredByVersion is the only sum that a retired device is in, but for a claim on its id.
	RetiredByVersion CountKind = "retired"
	// byReplaced and byFailure count members.
	byReplaced CountKind = "replaced"
)

const failurePrefix = "failure-"

func byFailure(campaign rollout.ID) CountKind { return CountKind(failurePrefix + idName(campaign)) }

// isOfCampaigns tells the sums that are kept for each campaign.
func (k CountKind) isOfCampaigns() bool {
	return k == byUnheld || k == byUnlinked || k == byReplaced || strings.HasPrefix(string(k), failurePrefix)
}

func idName(campaign rollout.ID) string { return strconv.FormatInt(int64(campaign), 10) }

// CountsOf lists the sums that a member adds one to, besides its campaign's tallies.
func CountsOf(member rollout.Member) (keys []CountKey) {
	if member.Failure != "" && !member.Retired {
		keys = append(keys, CountKey{byFailure(member.Campaign), string(member.Failure)})
	}
	if member.Replaced && !member.Retired {
		keys = append(keys, CountKey{byReplaced, idName(member.Campaign)})
	}
	return keys
}

// CountKey names one sum.
type CountKey struct {
	Kind CountKind
	Name string
}

// Count is how many devices have something in common.
type Count[Name any] struct {
	Name    Name
	Devices int
}

// CountDevices counts all devices that are not retired.
func CountDevices(tx DeviceTx) (int, error) { return sum(tx, ByCondition) }

// CountRetired counts the others.
func CountRetired(tx DeviceTx) (int, error) { return sum(tx, RetiredByVersion) }

func sum(tx DeviceTx, kind CountKind) (devices int, err error) {
	counts, err := tx.Counts(kind)
	for _, count := range counts {
		devices += count.Devices
	}
	return devices, err
}

// CountConditions counts all devices by condition.
func CountConditions(tx DeviceTx) (map[rollout.Condition]int, error) {
	return countsByName[rollout.Condition](tx, ByCondition)
}

// CountQuestions counts the items of the queue.
func CountQuestions(tx DeviceTx) (map[rollout.Question]int, error) {
	return countsByName[rollout.Question](tx, ByQuestion)
}

// CountHeard counts the devices that have reported during a freeze.
func CountHeard(tx DeviceTx, freeze rollout.Freeze) (int, error) {
	byName, err := countsByName[string](tx, byFreeze)
	return byName[freezeName(freeze.Since)], err
}

// CountVersions counts devices by what they run, the commonest first.
func CountVersions(tx DeviceTx) ([]Count[string], error) { return tx.Counts(ByVersion) }

// CountDomains counts devices by the domain that they report, the commonest first.
func CountDomains(tx DeviceTx) ([]Count[statement.Domain], error) {
	return decodedCounts[statement.Domain](tx, byDomain)
}

// CountHoldings counts the devices that are ahead by what they hold, the commonest first.
func CountHoldings(tx DeviceTx) ([]Count[rollout.Evidence], error) {
	return decodedCounts[rollout.Evidence](tx, byHolding)
}

// CountUnheld counts, by campaign, the devices at work on it whose agents cannot be held.
func CountUnheld(tx DeviceTx) (map[rollout.ID]int, error) { return countsByCampaign(tx, byUnheld) }

// CountUnlinked is CountUnheld for the devices that report by file.
func CountUnlinked(tx DeviceTx) (map[rollout.ID]int, error) { return countsByCampaign(tx, byUnlinked) }

// CountReplaced counts, by campaign, the members that a newer one has taken over.
func CountReplaced(tx DeviceTx) (map[rollout.ID]int, error) { return countsByCampaign(tx, byReplaced) }

// CountFailures counts a campaign's failed members by cause, the commonest first.
func CountFailures(tx DeviceTx, campaign rollout.ID) ([]Count[string], error) {
	return tx.Counts(byFailure(campaign))
}

// CountNeeds counts devices by what they need.
func CountNeeds(tx DeviceTx) (groups []rollout.NeedGroup, err error) {
	counts, err := tx.Counts(ByNeed)
	for _, count := range counts {
		groups = append(groups, rollout.NeedGroup{ID: rollout.NeedID(count.Name), Devices: count.Devices})
	}
	return groups, err
}

// UsualInterval is the commonest pause that devices announce between check-ins. It reports false if none is expected to check in.
func UsualInterval(tx DeviceTx) (time.Duration, bool, error) {
	counts, err := decodedCounts[int](tx, byInterval)
	if len(counts) == 0 {
		return 0, false, err
	}
	return time.Duration(counts[0].Name) * time.Second, true, err
}

func countsByCampaign(tx DeviceTx, kind CountKind) (map[rollout.ID]int, error) {
	counts, err := decodedCounts[rollout.ID](tx, kind)
	byCampaign := map[rollout.ID]int{}
	for _, count := range counts {
		byCampaign[count.Name] = count.Devices
	}
	return byCampaign, err
}

func freezeName(since time.Time) string { return since.UTC().Format(time.RFC3339Nano) }

func countsByName[Name ~string](tx DeviceTx, kind CountKind) (map[Name]int, error) {
	counts, err := tx.Counts(kind)
	byName := map[Name]int{}
	for _, count := range counts {
		byName[Name(count.Name)] = count.Devices
	}
	return byName, err
}

func decodedCounts[Name any](tx DeviceTx, kind CountKind) (decoded []Count[Name], err error) {
	counts, err := tx.Counts(kind)
	if err != nil {
		return nil, err
	}
	for _, count := range counts {
		name, err := Decode[Name](count.Name)
		if err != nil {
			return nil, err
		}
		decoded = append(decoded, Count[Name]{name, count.Devices})
	}
	return decoded, nil
}
