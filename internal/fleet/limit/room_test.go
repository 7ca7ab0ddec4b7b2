package limit_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pawl/internal/fleet/limit"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

const large = limit.SmallBytes + 1

func enter(t *testing.T, room *limit.Room, caller string, size int64) (func(), error) {
	return room.Enter(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil), caller, size)
}

func TestAFullRoomKeepsOutOnlyLargeBodies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := limit.NewRoom(4*large, time.Minute)
		leave, err := enter(t, room, "first", 100*large)
		rigtest.Must(t, err)
		// This one does not announce its size.
		small := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", io.MultiReader(strings.NewReader("{}")))
		_, err = room.Read(httptest.NewRecorder(), small, "second", limit.Operation, new(bytes.Buffer))
		rigtest.Must(t, err)
		if _, err := enter(t, room, "second", large); !reason.Is(err, reason.ServerBusy) {
			t.Fatalf("a large body in a full room: %v", err)
		}
		time.AfterFunc(time.Second, leave)
		_, err = enter(t, room, "second", 4*large)
		rigtest.Must(t, err)
	})
}

func TestOneCallerCannotFillARoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := limit.NewRoom((limit.PerCaller+1)*large, time.Minute)
		for i := range limit.PerCaller + 1 {
			if _, err := enter(t, room, "slow", large); (err == nil) != (i < limit.PerCaller) {
				t.Fatalf("its body %d: %v", i+1, err)
			}
		}
		_, err := enter(t, room, "other", large)
		rigtest.Must(t, err)
	})
}

func TestARefusedBodyGivesItsRoomBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room, most := limit.NewRoom(large, time.Minute), int(limit.Enrolment.Bytes)
		for _, c := range []struct{ body, words string }{
			{strings.Repeat(" ", most+1), "256 KiB"},
			{"[" + strings.Repeat("0,", large), "1024 entries"},
			{strings.Repeat("[", large), "32 levels"},
			{strings.Repeat(" ", most), ""},
		} {
			var read bytes.Buffer
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", io.MultiReader(strings.NewReader(c.body)))
			_, err := room.Read(httptest.NewRecorder(), request, "caller", limit.Enrolment, &read)
			if c.words == "" && (err != nil || read.String() != c.body) || c.words != "" && (err == nil || !strings.Contains(err.Error(), c.words)) {
				t.Errorf("%.10q: read %d bytes, and got %v", c.body, read.Len(), err)
			}
		}
	})
}
