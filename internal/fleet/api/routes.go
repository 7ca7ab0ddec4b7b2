package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"reflect"
	"regexp"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json"

	"pawl/internal/fleet"
	"pawl/internal/fleet/limit"
	"pawl/internal/wire/protocol"
)

// Prefix starts the path of every operator's route.
const Prefix = "/api/v1/"

// access names a security scheme of the OpenAPI document.
type access string

const (
	open         access = ""
	forOperators access = "operator"
	forDevices   access = "device"
)

// routes adds routes to the mux and to the OpenAPI document alike.
type routes struct {
	*handler
	api huma.API
}

func (h *handler) newRoutes() routes {
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0", Info: &huma.Info{Title: "Pawl fleet", Version: h.Version},
		Components: &huma.Components{
			Schemas: huma.NewMapRegistry("#/components/schemas/", schemaName),
			SecuritySchemes: map[string]*huma.SecurityScheme{
				string(forOperators): {Type: "http", Scheme: "bearer", Description: "An operator's token."},
				string(forDevices):   {Type: "http", Scheme: "bearer", Description: "A device's id in base64url, a dot, and its secret. For a bundle, the hex HMAC-SHA256 of its digest, keyed with the hex SHA-256 of the secret, serves too."},
			},
		},
	}
	if h.PublicURL != "" {
		document.Servers = []*huma.Server{{URL: h.PublicURL}}
	}
	format := huma.Format{Marshal: marshal, Unmarshal: func(body []byte, into any) error {
		return json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), into)
	}}
	return routes{h, humago.New(h.mux, huma.Config{
		OpenAPI: document, DefaultFormat: "application/json", Formats: map[string]huma.Format{"application/json": format, "json": format},
		// A misspelt filter would otherwise pick everything.
		RejectUnknownQueryParameters: true,
	})}
}

// schemaName tells a device's own types from the fleet's of the same name.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.PkgPath() == reflect.TypeFor[protocol.Status]().PkgPath() {
		return "Device" + huma.DefaultSchemaNamer(t, hint)
	}
	return huma.DefaultSchemaNamer(t, hint)
}

func describe(method, path, id, summary string, who access) huma.Operation {
	operation := huma.Operation{Method: method, Path: path, OperationID: id, Summary: summary, DefaultStatus: http.StatusOK}
	if who != open {
		operation.Security, operation.Tags = []map[string][]string{{string(who): {}}}, []string{string(who)}
	}
	return operation
}

type operatorKey struct{}

type answer[Body any] struct{ Body Body }

// operation adds an operator's route, such as "GET devices/{id}". The token is checked before the body is read.
func operation[In, Out any](r routes, route, id, summary string, do func(context.Context, fleet.Operator, *In) (Out, error)) {
	operationWithin(limit.Operators, limit.Operation, r, route, id, summary, do)
}

// operationWithin is operation with other limits for the body.
func operationWithin[In, Out any](room *limit.Room, bounds limit.Shape, r routes, route, id, summary string, do func(context.Context, fleet.Operator, *In) (Out, error)) {
	described := r.forOperator(route, id, summary)
	// huma is given a body that has been read already, so its own limits are off.
	described.MaxBodyBytes, described.BodyReadTimeout = -1, -1
	described.Middlewares = append(described.Middlewares, func(ctx huma.Context, next func(huma.Context)) {
		request, w := humago.Unwrap(ctx)
		leave, err := readAhead(w, request, operatorOf(ctx.Context()), room, bounds)
		if err != nil {
			r.problemOf(err).write(w)
			return
		}
		defer leave()
		next(ctx)
	})
	huma.Register(r.api, described, func(ctx context.Context, in *In) (*answer[Out], error) {
		out, err := do(ctx, operatorOf(ctx), in)
		if err != nil {
			return nil, r.problemOf(err)
		}
		return &answer[Out]{out}, nil
	})
}

// readAhead puts a body that is within its limits in place of the request's. One who may only read gets no room for a list.
func readAhead(w http.ResponseWriter, r *http.Request, by fleet.Operator, room *limit.Room, bounds limit.Shape) (leave func(), err error) {
	if room == limit.Lists && !by.May(fleet.Operate) {
		room, bounds = limit.Operators, limit.Operation
	}
	var body bytes.Buffer
	leave, err = room.Read(w, r, by.Name, bounds, &body)
	r.Body = io.NopCloser(&body)
	return leave, err
}

// forOperator describes a route whose token is checked first, for operatorOf.
func (r routes) forOperator(route, id, summary string) huma.Operation {
	method, path, _ := strings.Cut(route, " ")
	described := describe(method, Prefix+path, id, summary, forOperators)
	described.Middlewares = huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		request, w := humago.Unwrap(ctx)
		by, err := r.operator(request)
		if err != nil {
			r.problemOf(err).write(w)
			return
		}
		next(huma.WithValue(ctx, operatorKey{}, by))
	}}
	return described
}

func operatorOf(ctx context.Context) fleet.Operator {
	by, _ := ctx.Value(operatorKey{}).(fleet.Operator) // The zero operator may do nothing.
	return by
}

// shape describes the bodies of a route that handles them itself. A nil type is bytes.
type shape struct {
	takes, gives         string
	takesType, givesType reflect.Type
	query                []string
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

// raw adds a route that streams, or that is too busy for huma's reflection.
func (r routes) raw(method, path, id, summary string, who access, bodies *shape, serve func(http.ResponseWriter, *http.Request) error) {
	r.mux.HandleFunc(method+" "+path, func(w http.ResponseWriter, request *http.Request) {
		if err := serve(w, request); err != nil {
			r.problemOf(err).write(w)
		}
	})
	described := describe(method, path, id, summary, who)
	described.Responses = map[string]*huma.Response{
		"200":     {Description: "OK"},
		"default": {Description: "Error", Content: r.content(problemType, reflect.TypeFor[Problem]())},
	}
	for _, match := range pathParameter.FindAllStringSubmatch(path, -1) {
		described.Parameters = append(described.Parameters, &huma.Param{Name: match[1], In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeString}})
	}
	if bodies != nil {
		described.Responses["200"].Content = r.content(bodies.gives, bodies.givesType)
		if bodies.takes != "" {
			described.RequestBody = &huma.RequestBody{Required: true, Content: r.content(bodies.takes, bodies.takesType)}
		}
		for _, name := range bodies.query {
			described.Parameters = append(described.Parameters, &huma.Param{Name: name, In: "query", Schema: &huma.Schema{Type: huma.TypeString}})
		}
	}
	r.api.OpenAPI().AddOperation(&described)
}

func (r routes) content(mediaType string, of reflect.Type) map[string]*huma.MediaType {
	switch {
	case mediaType == "":
		return nil
	case of == nil:
		return map[string]*huma.MediaType{mediaType: {}}
	}
	return map[string]*huma.MediaType{mediaType: {Schema: r.api.OpenAPI().Components.Schemas.Schema(of, true, "")}}
}
