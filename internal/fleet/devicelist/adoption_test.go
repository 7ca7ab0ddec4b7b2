package devicelist_test

import (
	"fmt"
	"strings"
	"testing"

	"pawl/internal/fleet/devicelist"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Both tokens begin with secret.
const (
	secret = "5ec2e7"
	token1 = secret + "aaaaaaaaaaaaaaaaaaaaaaaaa1"
	token2 = secret + "bbbbbbbbbbbbbbbbbbbbbbbbb2"
)

var withTokens = strings.NewReplacer("$1", token1, "$2", token2)

// adoptions spells a list, or its refusal. All that may be shown of it must have no token.
func adoptions(t *testing.T, file string) (text string) {
	t.Helper()
	list, err := devicelist.ReadAdoptions(strings.NewReader(withTokens.Replace(file)), func(statement.DeviceID) bool { return false })
	shown := fmt.Sprint(list.Skipped, list.AttributeKeys())
	if err != nil {
		text = reason.Of(err).Text + "; " + reason.Of(err).Next
		shown = text
	}
	for _, row := range list.Rows {
		adoption := list.Adoption(row)
		text += fmt.Sprintf("%s %s %v\n", row.ID, adoption.Token, adoption.Attributes)
		shown += fmt.Sprint(row.ID, adoption.Attributes)
	}
	if strings.Contains(shown, secret) {
		t.Errorf("%q shows a token: %s", file, shown)
	}
	return text
}

func TestAListFromHawkbitReadsAlikeHoweverItWasMade(t *testing.T) {
	const clean = "id,token,version,hw-rev\ngw-1,$1,1.0,b\n007,$2,1.10,\n"
	for how, file := range map[string]string{
		"clean":                     clean,
		"the API's names":           "controllerId;securityToken;Version;HW Rev\r\ngw-1;$1;1.0;b\r\n=\"007\";=\"$2\";1.10;\r\n",
		"the database's":            "sec_token|controller_id|attribute.version|attributes.hw-rev\n $1 | gw-1 | 1.0 | b\n$2|007|1.10\n",
		"a title with a token":      "Gateway token: $2\n\n" + clean + "Total,2\n",
		"joined to itself":          clean + clean,
		"attributes as pairs":       "id,token,attributes\ngw-1,$1,version=1.0; hw rev=b\n007,$2,version=1.10\n",
		"attributes as hawkBit has": "id,token,attributes\ngw-1,$1,\"{\"\"version\"\":\"\"1.0\"\",\"\"hw-rev\"\":\"\"b\"\"}\"\n007,$2,{\"version\":\"1.10\"}\n",
	} {
		if got, want := adoptions(t, file), withTokens.Replace("gw-1 $1 map[hw-rev:b version:1.0]\n007 $2 map[version:1.10]\n"); got != want {
			t.Errorf("%s: got %q", how, got)
		}
	}
}

func TestAnAdoptionNamesAMistakeAndNoToken(t *testing.T) {
	const good, machineID = "id,token,site\ngw-1,$1,lyon\ngw-3,,lyon\n", "0123456789abcdef0123456789abcdef"
	wide, full := "id,token", "\ngw-1,$1"
	for i := range 100 {
		wide, full = wide+fmt.Sprint(",a", i), full+",x"
	}
	for file, words := range map[string]string{
		"gw-1,$1\n":                                  "no header",
		"gw-1,$1,device\ngw-2,$2,x\n":                "is taken for the header",
		"id,key\ngw-1,$1\n":                          "would become a label",
		"id,gateway_token\ngw-1,$1\n":                "named like a secret",
		"id,token,securityToken\n":                   "columns 2 and 3",
		"id,token\n$1,gateway-0001\n":                "order of the columns",
		"id,token,copy\ngw-1,$1,$1\n":                "has a token in column copy",
		"id,token,url\ngw-1,$1,/?t=$1\n":             "has the token in it",
		"id,token,attributes\ngw-1,$1,token=x\n":     "named like a secret",
		"id,token,attributes\ngw-1,$1,$2\n":          "cannot be read",
		good + "gw-2,,$2\n":                          "line 4 has what looks like a token in column site",
		good + "$2,gateway-2,lyon\n":                 "line 4 has what looks like a token in column id",
		good + "$2\n":                                "line 4",
		good + "gw-2 $2 lyon\n":                      "line 4",
		good + "gw-2;$2;lyon\n":                      "line 4",
		good + "gw\u20132 $2\n":                      "line 4",
		good + "gw-2\x01$2\n":                        "line 4",
		good + ",$2,lyon\n":                          "line 4 has no id",
		good + "gw-2,,,$2\n":                         "column 4",
		good + "gw-1,$2,lyon\n":                      "lines 2 and 4",
		good + "gw-2,$2 x,lyon\n":                    "line 4: the secret has a space",
		good + "gw-2,NULL,lyon\n":                    "line 4: the secret has 4 bytes",
		good + "gw-2,1.23457E+31,lyon\n":             "lost digits",
		"gw-2,$2,lyon\n" + good:                      "above the header",
		good + "gw-2,$2," + strings.Repeat("x", 129): "128 characters",
		wide + ",more" + full:                        "limit of 100 attributes",

		wide + full:                               "a99:x",
		"id,controller_id,token\n7,gw-1,$1\n":     "gw-1 $1 map[hawkbit-id:7]",
		"id,token\n" + machineID + ",$1\n":        machineID + " $1",
		"id\n" + machineID + "\n":                 machineID + "  map[]",
		"id,token,machine\ngw-1,$1," + machineID:  "machine:" + machineID,
		"id,attribute.machine\ngw-1," + machineID: "machine:" + machineID,
	} {
		if got := adoptions(t, file); !strings.Contains(got, withTokens.Replace(words)) {
			t.Errorf("%.60q: got %q, want %q", file, got, words)
		}
	}
}

func TestAnImportTurnsNoTokenIntoALabel(t *testing.T) {
	for _, file := range []string{
		"id,token\ngw-1,$1\n", "id,Security Token\ngw-1,$1\n", "id,secret\ngw-1,none\ngw-2,$1\n", "id,token\ngw-1,$1\ngw-1,$2\n", "id,token\n,$1\n",
		"controllerId,securityToken\ngw-1,$1\n", "gw-1,$1\n",
	} {
		_, err := devicelist.Read(strings.NewReader(withTokens.Replace(file)))
		if err == nil || strings.Contains(fmt.Sprintf("%+v", *reason.Of(err)), secret) {
			t.Errorf("%q: got %v", file, err)
		}
	}
	if list, err := devicelist.Read(strings.NewReader("id,token\ngw-1,factory\n")); err != nil || spell(list) != "gw-1 map[token:factory]\n" {
		t.Errorf("the name of an enrolment token: got %q, %v", spell(list), err)
	}
	ids, skipped, err := devicelist.ReadIDList(strings.NewReader(withTokens.Replace("id,token\ngw-1,$1\ngw-1,$1\n")))
	if err != nil || len(ids) != 1 || strings.Contains(fmt.Sprint(skipped), secret) {
		t.Errorf("as a list of ids: got %v, %v, %v", ids, skipped, err)
	}
}

// Wherever a token stands in a list, no refusal and no skipped row has it.
func FuzzAdoptions(f *testing.F) {
	f.Add("title $2\ncontrollerId;securityToken;attributes\ngw-1;$1;a=1\ngw-1;$1;a=1\n")
	f.Add("id,token,site\ngw-1,$1,lyon\n$2,,\n")
	f.Fuzz(func(t *testing.T, file string) {
		if strings.Contains(strings.ToLower(file), secret) {
			return
		}
		spaced := strings.NewReplacer("$1", " "+token1+" ", "$2", " "+token2+" ").Replace(file)
		list, err := devicelist.ReadAdoptions(strings.NewReader(spaced), func(statement.DeviceID) bool { return false })
		if shown := fmt.Sprint(err, list.Skipped, list.AttributeKeys()); strings.Contains(shown, secret) || err != nil && !reason.Is(err, reason.BadDeviceList) {
			t.Fatalf("it says: %s", shown)
		}
	})
}
