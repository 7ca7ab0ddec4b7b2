package hawkbit_test

import (
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// These types restate the replies of hawkBit's DdiRootControllerRestApi, under its names. A field is required
// where hawkBit has it @NotNull or rauc-hawkbit-updater needs it, and a reply may have no other.
type (
	halLink struct {
		Href string `json:"href" pattern:"^https?://[^/]+/DEFAULT/controller/v1/[^/]+/"`
	}
	ddiControllerBase struct {
		Config struct {
			Polling struct {
				Sleep string `json:"sleep" pattern:"^([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]$"`
			} `json:"polling"`
		} `json:"config"`
		Links struct {
			DeploymentBase *halLink `json:"deploymentBase,omitempty"`
			CancelAction   *halLink `json:"cancelAction,omitempty"`
			ConfigData     *halLink `json:"configData,omitempty"`
		} `json:"_links" required:"false"`
	}
	ddiDeploymentBase struct {
		ID         string `json:"id" pattern:"^[0-9]+$"`
		Deployment struct {
			Download string     `json:"download" enum:"skip,attempt,forced"`
			Update   string     `json:"update" enum:"skip,attempt,forced"`
			Chunks   []ddiChunk `json:"chunks" minItems:"1" maxItems:"1" nullable:"false"`
		} `json:"deployment"`
	}
	ddiChunk struct {
		Part      string        `json:"part" minLength:"1"`
		Version   string        `json:"version" minLength:"1"`
		Name      string        `json:"name" minLength:"1"`
		Artifacts []ddiArtifact `json:"artifacts" minItems:"1" maxItems:"1" nullable:"false"`
	}
	ddiArtifact struct {
		Filename string `json:"filename" minLength:"1"`
		Hashes   struct {
			SHA1   string `json:"sha1" pattern:"^[0-9a-f]{40}$"`
			MD5    string `json:"md5,omitempty" pattern:"^[0-9a-f]{32}$"`
			SHA256 string `json:"sha256,omitempty" pattern:"^[0-9a-f]{64}$"`
		} `json:"hashes"`
		Size  int64 `json:"size" minimum:"1"`
		Links struct {
			Download     *halLink `json:"download,omitempty"`
			MD5Sum       *halLink `json:"md5sum,omitempty"`
			DownloadHTTP *halLink `json:"download-http,omitempty"`
			MD5SumHTTP   *halLink `json:"md5sum-http,omitempty"`
		} `json:"_links"`
	}
	ddiCancel struct {
		ID           string `json:"id" pattern:"^[0-9]+$"`
		CancelAction struct {
			StopID string `json:"stopId" pattern:"^[0-9]+$"`
		} `json:"cancelAction"`
	}
	exceptionInfo struct {
		ExceptionClass string `json:"exceptionClass" minLength:"1"`
		ErrorCode      string `json:"errorCode" minLength:"1"`
		Message        string `json:"message" minLength:"1"`
	}
)

// The keys of hawkBit's SpServerError, and Pawl's own for what has none.
const (
	notReadable       = "hawkbit.server.error.rest.body.notReadable"
	entityNotFound    = "hawkbit.server.error.repo.entityNotFound"
	violation         = "hawkbit.server.error.repo.constraintViolation"
	invalidAttributes = "hawkbit.server.error.repo.invalidTargetAttributes"
	tooManyEntries    = "hawkbit.server.error.quota.tooManyEntries"
	notCancelable     = "hawkbit.server.error.action.notCancelable"
	noPermission      = "hawkbit.server.error.insufficientPermission"
	unfit             = "pawl.bad-request"
	unauthenticated   = "pawl.unauthenticated"
)

// conforms checks a reply against the description, and returns it.
func conforms[Body any](t testing.TB, reply fleettest.Reply, status int) (body Body) {
	t.Helper()
	var tree any
	if err := json.Unmarshal([]byte(reply.Body), &tree); err != nil || reply.Status != status || !strings.HasSuffix(reply.Header.Get("Content-Type"), "json") {
		t.Fatalf("got %d %s %.300s, want %d", reply.Status, reply.Header.Get("Content-Type"), reply.Body, status)
	}
	if faults := huma.NewModelValidator().Validate(reflect.TypeFor[Body](), tree); len(faults) > 0 {
		t.Fatalf("%s is no %T: %v", reply.Body, body, faults)
	}
	rigtest.Must(t, json.Unmarshal([]byte(reply.Body), &body))
	return body
}

func fetch[Body any](t testing.TB, c *fleettest.Controller, target string) Body {
	t.Helper()
	return conforms[Body](t, c.Send(http.MethodGet, target, ""), http.StatusOK)
}

func refused(t testing.TB, what string, reply fleettest.Reply, status int, code string) {
	t.Helper()
	if reply.Status != status || conforms[exceptionInfo](t, reply, status).ErrorCode != code {
		t.Errorf("%s: got %d %.300s, want %d %s", what, reply.Status, reply.Body, status, code)
	}
}
