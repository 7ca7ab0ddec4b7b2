package manual_test

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/api"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/devicelist"
	"pawl/internal/fleet/limit"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

// private returns what a package under internal gives a constant or a field that it does not export.
func private(t *testing.T, dir, name string) int64 {
	t.Helper()
	var given ast.Expr
	set := token.NewFileSet()
	for path, source := range files(t, "internal/"+dir+"/*.go") {
		if strings.HasSuffix(path, "_test.go") || !strings.Contains(source, name) {
			continue
		}
		file, err := parser.ParseFile(set, path, source, 0)
		rigtest.Must(t, err)
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 && spec.Names[0].Name == name {
				given = spec.Values[0]
			} else if field, ok := node.(*ast.KeyValueExpr); ok && types.ExprString(field.Key) == name {
				given = field.Value
			}
		}
	}
	if given == nil {
		t.Fatalf("%s has no %s", dir, name)
	}
	result, err := types.Eval(set, nil, token.NoPos, types.ExprString(given))
	rigtest.Must(t, err)
	value, _ := constant.Int64Val(result.Value)
	return value
}

// limitsInCode has the figures of each row, in the row's order.
func limitsInCode(t *testing.T) map[string][]int64 {
	of := func(dir, name string) int64 { return private(t, dir, name) }
	shape := func(s limit.Shape, more ...int64) []int64 {
		return append([]int64{s.Bytes, int64(s.Texts), int64(s.Entries), int64(s.Fields)}, more...)
	}
	room := func(r *limit.Room) []int64 { return []int64{r.Bytes, int64(r.Patience.Seconds())} }
	const decisions, service = "fleet/rollout", "fleet/service"
	return map[string][]int64{
		"headers":                    {of("fleet/server", "MaxHeaderBytes")},
		"a pause in a body":          {int64(api.ReadTimeout.Seconds())},
		"nesting":                    {limit.Depth},
		"a body in JSON":             shape(limit.Operation),
		"the body of an assumption":  shape(limit.Assumption)[:2],
		"a form of the console":      {protocol.MaxBodyBytes, of("fleet/console", "maxFields")},
		"the form for signing in":    {limit.SmallBytes},
		"a text in JSON":             {limit.TextBytes, limit.LongTextBytes},
		"a selector":                 {rollout.MaxSelectorBytes, of(decisions, "maxTerms"), of(decisions, "maxValues"), rollout.MaxValueBytes},
		"an id":                      {of("wire/statement", "maxLabelBytes")},
		"the name of a campaign":     {of(decisions, "maxNameBytes")},
		"labels":                     {protocol.MaxLabels, protocol.MaxLabelKeyBytes, protocol.MaxLabelValueBytes},
		"a campaign":                 {rollout.MaxWaves, rollout.MaxStones, of(decisions, "maxVersions")},
		"the reason of a verdict":    {of("wire/statement", "maxExplanationBytes")},
		"release notes":              {rollout.MaxNotesBytes},
		"an uploaded bundle":         {datadir.DefaultMaxBundleBytes},
		"a bundle's URL":             {of(service, "maxURLBytes")},
		"webhooks":                   {of(service, "maxWebhooks"), of("fleet/webhook", "maxURLBytes")},
		"standing assumptions":       {of(decisions, "maxAssumptions"), rollout.MaxAssumedDevices},
		"an adopted secret":          {of(decisions, "minSecretBytes"), of(decisions, "maxSecretBytes")},
		"a page of a list":           {fleet.MaxPageSize},
		"a [device list]":            {devicelist.MaxBytes, devicelist.MaxRows, of("fleet/devicelist", "maxRowBytes"), of("fleet/devicelist", "maxTitleLines")},
		"an enrolment":               shape(limit.Enrolment),
		"a check-in":                 shape(limit.CheckIn),
		"a report file":              shape(limit.ReportFile, protocol.MaxFileEntries),
		"a report's lists":           {protocol.MaxEntries, rollout.MaxReportedAttempts, rollout.MaxSlots, protocol.MaxAttention, protocol.MaxFinished, protocol.MaxHeard, rollout.MaxFields},
		"a version, code":            {rollout.MaxReportedNameBytes, rollout.MaxReportNamesBytes},
		"a hold or a reason":         {reason.MaxTextBytes, rollout.MaxReportProseBytes},
		"a command's output":         {reason.MaxOutputBytes},
		"a device's timeline":        {of("fleet/store", "eventsKept")},
		"a signed statement":         {statement.MaxBytes},
		"a hawkBit client's body":    shape(limit.Hawkbit),
		"its attributes":             {rollout.MaxAttributes, rollout.MaxAttributeChars},
		"a body that waits":          {limit.SmallBytes},
		"larger bodies of one":       {limit.PerCaller},
		"larger enrolments":          room(limit.Strangers),
		"larger bodies of devices":   room(limit.Devices),
		"larger bodies of operators": room(limit.Operators),
		"larger lists":               room(limit.Lists),
		"unknown tokens":             {of(service, "wrongTokens"), of(service, "wrongTokens")},
		"different guesses":          {of(service, "maxGuesses"), of(service, "wrongTokens")},
	}
}

var (
	limitRow = regexp.MustCompile(`(?m)^\| (.*) \| (.*\d.*) \|$`)
	figure   = regexp.MustCompile(`(\d+(?:,\d{3})*)( [KMG]iB)?`)
	units    = map[string]int64{"": 1, " KiB": 1 << 10, " MiB": 1 << 20, " GiB": 1 << 30}
)

func TestTheTableOfLimitsIsTheCodes(t *testing.T) {
	_, table, _ := strings.Cut(read(t, checkout+"/docs/limits.md"), "## The table")
	table, _, _ = strings.Cut(table, "\n## ")
	unstated := limitsInCode(t)
	for _, row := range limitRow.FindAllStringSubmatch(table, -1) {
		var stated, want []int64
		for _, match := range figure.FindAllStringSubmatch(row[2], -1) {
			number, err := strconv.ParseInt(strings.ReplaceAll(match[1], ",", ""), 10, 64)
			rigtest.Must(t, err)
			stated = append(stated, number*units[match[2]])
		}
		for start, figures := range unstated {
			if strings.HasPrefix(row[1], start) {
				want = figures
				delete(unstated, start)
			}
		}
		if !slices.Equal(stated, want) {
			t.Errorf("%s: the manual has %v, and the code %v", row[1], stated, want)
		}
	}
	for start := range unstated {
		t.Errorf("the table has no row for %s", start)
	}
}
