package config_test

import (
	"strings"
	"testing"
	"time"

	"pawl/internal/device/config"
	"pawl/internal/device/usage"
)

func TestBudgetAsPeopleSpellIt(t *testing.T) {
	const day = 24 * time.Hour
	for want, spellings := range map[usage.Budget][]string{
		{Bytes: 300e6, Period: 30 * day}:   {"300 MB/30d", "300MB/30d", " 300 mb / 30 Days ", "300M/720h", "300 MB per 30 days", "0.3 GB every 30d", "300\u00a0MB in 30\u00a0days"},
		{Bytes: 1 << 30, Period: 31 * day}: {"1 GiB/month", "1GiB/mo", "1 GiB per month", "1024 MiB a month", "1 GiB/1 month"},
		{Bytes: 50e6, Period: day}:         {"50 MB/day", "50 MB/d", "50 MB/24h", "50 MB/24 hours"},
		{Bytes: 50e6, Period: 14 * day}:    {"50 MB/2w", "50 MB / 2 weeks"},
		{Bytes: 1e3, Period: time.Minute}:  {"1 kB/min", "1000 B/60s"},
		{Period: 7 * day}:                  {"0/week", "0 MB/7d"},
		{}:                                 {"", "none"},
	} {
		for _, spelled := range spellings {
			c, err := config.Parse("/etc/pawl/config.toml", []byte("[download]\nbudget = \""+spelled+"\""))
			if got := c.Download.Limits().Budget; err != nil || got != want {
				t.Errorf("%q is read as %+v (%v)", spelled, got, err)
			}
		}
	}
}

func TestALimitThatCannotBeReadStopsDownloads(t *testing.T) {
	for _, line := range []string{
		`budget = "300 MB"`, `budget = 300`, `budget = "300/30d"`, `budget = "300 MB/30"`, `budget = "300 MB/"`, `budget = "/30d"`, `budget = "1,5 GB/30d"`,
		`budget = "300 MB/1m"`, `budget = "300 MB/m"`, `budget = "-1 MB/30d"`, `budget = "1 MB/0d"`, `budget = "1 MB/9999 years"`, `budget = "1 MB/s/30d"`,
		`budgett = "300 MB/30d"`, `data_budget = "300 MB/30d"`, `stream_only = "yes"`, "stream_only = true\nstream = false",
	} {
		c := config.ParseAround("/etc/pawl/config.toml", []byte("[download]\n"+line))
		if doubt := c.DownloadDoubt(); doubt == nil || !strings.Contains(doubt.Error(), "config.toml:2") {
			t.Errorf("%s: the doubt is %v", line, doubt)
		}
	}
}
