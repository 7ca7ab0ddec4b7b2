package trial_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/trial"
)

func TestMatrix(t *testing.T) {
	const (
		post     = "on = 'post-install'; "
		external = post + "class = 'external'; once_per = 'device'; "
		service  = external + "http.url = 'https://${PAWL_HOST}/'; "
		queried  = service + "http.query_url = 'https://a.example/${PAWL_EFFECT_KEY}'; "
		settled  = "once once once conflict once once once once once"
	)
	// The outcomes are in the order of trial.Cases.
	for fields, want := range map[string]string{
		"on = 'install-check'; class = 'check'; run = ['x']":                   "again again again again again once again again again",
		"on = 'install'; class = 'assign'; run = ['x']; query = ['x']":         "once once once again once once once once once",
		external + "run = ['x', '${RAUC_SLOT_DEVICE}']; query = ['x']":         settled,
		external + "run = ['x']; query = ['x']; compensates = 'f'":             settled,
		external + "run = ['x']; on_unknown = 'hold'; on_failure='continue'":   "once once once conflict operator operator operator operator operator",
		post + "class='append'; once_per='slot'; run = ['x']; query = ['x']":   "once again once conflict once once once once once",
		post + "class='append'; once_per='transition'; run=['x']; query=['x']": settled,
		service + "keyed = true; key_lifetime = 'forever'":                     settled,
		service + "keyed = true; key_lifetime = '24h'":                         "once once once conflict once once once once operator",
		queried + "settle = '30s'; recheck = true":                             settled,
		queried + "settle = '10m'":                                             "once once once conflict once later once once once",
		queried + "settle = '30s'; key_lifetime = '1h'":                        "once once once conflict once once once once operator",
	} {
		text := "[[effect]]\nname = 'e'\n" + strings.ReplaceAll(fields, "; ", "\n")
		p, err := plan.Source{Name: "plan", Files: fstest.MapFS{"plan": {Data: []byte(text)}}}.Read()
		if err != nil {
			t.Fatal(err)
		}
		rows, err := trial.Try(t.Context(), p)
		if err != nil {
			t.Fatalf("%s: %v", fields, err)
		}
		var got []trial.Outcome
		for _, result := range rows[0].Results {
			got = append(got, result.Outcome)
		}
		if fmt.Sprint(got) != "["+want+"]" {
			t.Errorf("%s:\n got %v\nwant [%s]", fields, got, want)
		}
	}
}
