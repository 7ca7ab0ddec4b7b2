package state

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/memo"
	"pawl/test/rig/rigtest"
)

// filler gives a value to every field of a type, however deep.
type filler struct {
	*rand.Rand
	// oddOneIn is how seldom it picks what JSON may not bring back as it was. Zero is never.
	oddOneIn int
}

func filled[Value any](seed uint64, oddOneIn int) *Value {
	value := new(Value)
	filler{rand.New(rand.NewPCG(seed, 0)), oddOneIn}.fill(reflect.ValueOf(value).Elem())
	return value
}

func (f filler) fill(value reflect.Value) {
	odd := f.oddOneIn > 0 && f.IntN(f.oddOneIn) == 0
	switch kind := value.Kind(); {
	case odd && f.IntN(2) == 0 && value.CanSet():
		value.SetZero()
	case value.Type() == reflect.TypeFor[jsontext.Value]():
		if odd {
			value.SetBytes([]byte(`{"newer": 1}`))
		}
	case value.Type() == reflect.TypeFor[time.Time]():
		instant := time.Unix(f.Int64N(1<<32), f.Int64N(1e9)).UTC()
		if odd {
			instant = instant.In(time.FixedZone("east", 3600))
		}
		value.Set(reflect.ValueOf(instant))
	case kind == reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() || field.Anonymous {
				f.fill(inner)
			}
		}
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		f.fill(value.Elem())
	case kind == reflect.Slice && odd:
		value.Set(reflect.MakeSlice(value.Type(), 0, 0))
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 2, 2))
		f.fill(value.Index(0))
		f.fill(value.Index(1))
	case kind == reflect.Map:
		key, element := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
		f.fill(key)
		f.fill(element)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, element)
	case kind == reflect.String && odd:
		value.SetString("not UTF-8: \xff")
	case kind == reflect.String:
		value.SetString([]string{"a", "é\n", `"entries":[`}[f.IntN(3)])
	case kind == reflect.Bool:
		value.SetBool(f.IntN(2) == 0)
	case value.CanInt():
		value.SetInt(f.Int64N(2))
	case value.CanUint():
		value.SetUint(f.Uint64N(2))
	}
}

// shared lists the places in which two values of one shape refer to the same memory.
func shared(a, b reflect.Value, path string) (paths []string) {
	switch kind := a.Kind(); {
	case a.Type() == reflect.TypeFor[time.Time]() || a.IsZero():
	case kind == reflect.Struct:
		for i := range a.NumField() {
			paths = append(paths, shared(a.Field(i), b.Field(i), path+"."+a.Type().Field(i).Name)...)
		}
	case kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map:
	case a.Pointer() == b.Pointer():
		return []string{path}
	case kind == reflect.Pointer:
		return shared(a.Elem(), b.Elem(), path)
	default:
		for key, element := range a.Seq2() {
			if kind == reflect.Map {
				paths = append(paths, shared(element, b.MapIndex(key), path)...)
			} else {
				paths = append(paths, shared(element, b.Index(int(key.Int())), path)...)
			}
		}
	}
	return paths
}

func checkUnshare[Value any](t *testing.T, unshare func(*Value)) {
	t.Helper()
	original := filled[Value](1, 0)
	copied := *original
	unshare(&copied)
	if want := filled[Value](1, 0); !reflect.DeepEqual(&copied, want) || !reflect.DeepEqual(original, want) {
		t.Fatalf("copying a %T changes it", copied)
	}
	for _, path := range shared(reflect.ValueOf(*original), reflect.ValueOf(copied), "") {
		t.Errorf("a copy of a %T shares %s: copy it in clone.go", copied, path)
	}
}

func TestACopySharesNoMemory(t *testing.T) {
	checkUnshare(t, unshareCampaign)
	checkUnshare(t, unshareLedgerHeader)
	checkUnshare(t, unshareEffect)
}

func TestOnlyWhatWouldBeDecodedIsRemembered(t *testing.T) {
	const records = 300
	remembered := 0
	for seed := range uint64(records) {
		stored := filled[storedCampaign](seed, 200)
		stored.Format = format
		payload, err := encode(stored)
		if err != nil {
			continue // Two embedded structs were given the same unknown field.
		}
		stored.remember(payload)
		if known, found := campaigns.Find(payload); found {
			remembered++
			decoded, err := decodeCampaign(payload)
			rigtest.Must(t, err)
			if !reflect.DeepEqual(known, decoded) || !memo.Equal(known, decoded) {
				t.Fatalf("remembered\n%+v\nfor\n%s", known, payload)
			}
		}
	}
	if remembered == 0 || remembered == records {
		t.Errorf("%d of %d records were remembered, and both cases must come up", remembered, records)
	}
}

// One field that memo cannot vouch for would have every record decoded again.
func TestAnOrdinaryRecordIsRemembered(t *testing.T) {
	stored := filled[storedCampaign](1, 0)
	stored.Record.Observed.UnseenSlots = nil
	stored.remember([]byte(t.Name()))
	if _, found := campaigns.Find([]byte(t.Name())); !found {
		t.Error("it was not")
	}
}

func TestTheLogIsEncodedInPiecesAsItWouldBeWhole(t *testing.T) {
	log := filled[storedLog](1, 0)
	log.Format, log.ID, log.Entries, log.Unknown = format, `"entries":[`, nil, jsontext.Value(`{"newer":{"entries":[]}}`)
	for seed := range uint64(50) {
		payload, err := log.encode()
		rigtest.Must(t, err)
		whole, err := encode(log)
		rigtest.Must(t, err)
		if !bytes.Equal(payload, whole) {
			t.Fatalf("got\n%s\nwant\n%s", payload, whole)
		}
		decoded, err := decodeLog(payload)
		rigtest.Must(t, err)
		for i, entry := range log.Entries {
			if entry.encoded = nil; !reflect.DeepEqual(entry, decoded.Entries[i]) {
				t.Fatalf("kept %+v, and decoded %+v", entry, decoded.Entries[i])
			}
		}
		log.Entries = append(log.Entries[min(len(log.Entries), int(seed%3/2)):], *filled[storedEntry](seed, 10))
	}
}
