package reason_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pawl/internal/wire/reason"
)

const keyLine = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASChunter2AgEAAoIBAQC7VJTUt9Us8cKj+/\n"

var blanked = map[string]string{
	"GET https://ci:hunter2@cdn.test/a?sig=hunter2 failed":                                         "GET https://cdn.test/a?… failed",
	"> Authorization: Bearer hunter2\nnext":                                                        "> Authorization: Bearer …\nnext",
	"Proxy-Authorization: Digest user=a, response=hunter2\nnext":                                   "Proxy-Authorization: …\nnext",
	"Cookie: a=hunter2; b=hunter2":                                                                 "Cookie: …",
	"sent bearer hunter2hunter2 twice":                                                             "sent bearer … twice",
	"DB_PASSWORD=hunter2 AWS_SECRET_ACCESS_KEY=hu/nter2 user=bob":                                  "DB_PASSWORD=… AWS_SECRET_ACCESS_KEY=… user=bob",
	`export WIFI_PSK='hunter2 and more'; token = "hunter2 \" more"`:                                `export WIFI_PSK='…'; token = "…"`,
	`{"apiKey":"hunter2","n":1,"credentials":{"pass": "a hunter2"}}`:                               `{"apiKey":"…","n":1,"credentials":… "…"}}`,
	`body="{\"client_secret\": \"a hunter2\"}"`:                                                    `body="{\"client_secret\": \"…\"}"`,
	"{'tokens': ['hunter2', 'hunter2']}":                                                           "{'tokens': […]}",
	"X-Api-Key: hunter2\npassword: hunter2":                                                        "X-Api-Key: …\npassword: …",
	"+ login -v --password hunter2 --api-key=hunter2 --host a":                                     "+ login -v --password … --api-key=… --host a",
	"curl -u bob:hunter2 a.test":                                                                   "curl -u bob:… a.test",
	"opts=password=hunter2":                                                                        "opts=password=…",
	"pass\x1b[1mword=\x1b[31mhunter2\x1b[0m\x1b]0;title\a\x00.":                                    "password=… .",
	"got eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.hunter2-_ back":                                      "got … back",
	"enrol pawl_HUNTER2HUNTER2HUNTER2HUNTE now":                                                    "enrol … now",
	"before\n-----BEGIN RSA PRIVATE KEY-----\n" + keyLine + "-----END RSA PRIVATE KEY-----\nafter": "before\n-----BEGIN RSA PRIVATE KEY-----…-----END RSA PRIVATE KEY-----\nafter",
	"-----BEGIN PRIVATE KEY-----\n" + keyLine:                                                      "-----BEGIN PRIVATE KEY-----…",
	"rest:\n" + keyLine + keyLine + "AB==\n-----END PRIVATE KEY-----":                              "rest:\n…\n-----END PRIVATE KEY-----",
}

func TestOutputBlanksSecrets(t *testing.T) {
	for printed, want := range blanked {
		if got := reason.Output(printed); got != want || reason.Output(got) != got {
			t.Errorf("%q became %q and then %q, want %q", printed, got, reason.Output(got), want)
		}
	}
}

func TestOutputKeepsWhatExplainsAFailure(t *testing.T) {
	const printed = "PWD=/data key=valve --token-file /etc/token passed=3\n\tthe token has expired\nPAWL_EFFECT_KEY=ab12 größe"
	if got := reason.Output(printed); got != printed {
		t.Errorf("got %q", got)
	}
}

func TestNoCutShowsAPartOfASecret(t *testing.T) {
	secrets := []string{"password=hunter2hunter2", "https://ci:hunter2@cdn.test", "known-hunter2", "-----BEGIN PRIVATE KEY-----\n" + keyLine + "-----END PRIVATE KEY-----"}
	for _, secret := range secrets {
		for _, limit := range []int{reason.MaxOutputBytes, reason.OutputWindowBytes} {
			for kept := 1; kept <= len(secret); kept += 4 {
				// What follows is blanked too, and so leaves room for all that was read.
				after := " token=" + strings.Repeat("x", limit-kept-len(" token= end")) + " end"
				if limit == reason.MaxOutputBytes {
					after = strings.Replace(after, "token", "plain", 1)
				}
				got := reason.Output("before "+secret+after, "known-hunter2")
				if strings.Contains(got, "er2") || len(got) > reason.MaxOutputBytes || !strings.HasSuffix(got, " end") {
					t.Fatalf("with %d bytes of %q inside the last %d, the output has %d bytes and begins %.80q", kept, secret, limit, len(got), got)
				}
			}
		}
	}
}

func TestTheSecretsThatACommandIsGivenAreBlankedWithoutTheirNames(t *testing.T) {
	env := []string{"PAWL_INPUT_WIFI_PASSWORD=one two", "DB=postgres://app:three@db.test", "USE_TOKEN=1", "SITE=porto", "TLS_KEY=line-a\nline-b"}
	known := reason.Secrets(env, []string{"login", "--secret", "four five", "--token=sixth", "api_key=seven", "--host", "gateway"})
	got := reason.Output("one two, three, four five, sixth, seven, line-b: 1 porto gateway", known...)
	if want := "…, …, …, …, …, …: 1 porto gateway"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAReasonLosesTheSecretsThatItQuotesAndKeepsItsOwnWords(t *testing.T) {
	for text, want := range map[string]string{
		"not confirmed (health_command: exit status 1: password: hunter2); falling back": "not confirmed (health_command: exit status 1: password: …); falling back",
		"check modem refused (exit code 1: at --pin 1234)":                               "check modem refused (exit code 1: at --pin …)",
		"it said token=hunter2":                   "it said token=…",
		"read the enrolment token: access denied": "read the enrolment token: access denied",
	} {
		if got := (&reason.Reason{Text: text}).Redacted().Text; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnEntryFromADeviceIsBounded(t *testing.T) {
	long := strings.Repeat("é ", 300_000)
	got := reason.Entry{Reason: reason.Reason{Text: long}, Name: long, Output: long + "\xff\x1b[2Jtoken=hunter2"}.Bounded()
	if len(got.Text+got.Name) > 2*reason.MaxTextBytes || len(got.Output) > reason.MaxOutputBytes || !utf8.ValidString(got.Output) || !strings.HasSuffix(got.Output, "\uFFFDtoken=…") {
		t.Errorf("got %+v", got)
	}
}
