package web

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
)

var spec = sync.OnceValue(func() *openapi3.T {
	openapi3filter.RegisterBodyDecoder("application/x-ndjson", openapi3filter.FileBodyDecoder)
	return must(openapi3.NewLoader().LoadFromData(openAPI))
})

// documented returns nil for a call that the file does not have.
func documented(request *http.Request) *openapi3filter.RequestValidationInput {
	item := spec().Paths.Value("/" + path.Base(request.URL.Path))
	if item == nil || item.GetOperation(request.Method) == nil {
		return nil
	}
	return &openapi3filter.RequestValidationInput{
		Request: request,
		Route:   &routers.Route{Spec: spec(), PathItem: item, Operation: item.GetOperation(request.Method)},
		Options: &openapi3filter.Options{SkipSettingDefaults: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
	}
}

// checkRequest also gives a body its documented content type.
func checkRequest(t testing.TB, request *http.Request) {
	t.Helper()
	input := documented(request)
	if body := input.Route.Operation.RequestBody; body != nil {
		for kind := range body.Value.Content {
			request.Header.Set("Content-Type", kind)
		}
	}
	redistest.Must(t, openapi3filter.ValidateRequest(t.Context(), input))
}

func checkAnswer(t testing.TB, request *http.Request, got answer) {
	t.Helper()
	if input := documented(request); input != nil {
		redistest.Must(t, openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: input, Status: got.status, Header: got.header, Body: io.NopCloser(strings.NewReader(got.body)),
		}))
	}
}

func TestOpenAPIIsValidAndServed(t *testing.T) {
	r := newRig(t)
	served := r.fetch("GET api/v1/openapi.yaml", "").body
	equal(t, served, string(openAPI))
	redistest.Must(t, must(openapi3.NewLoader().LoadFromData([]byte(served))).Validate(r.ctx))
}

func TestOpenAPIHasEveryCallWithItsParameters(t *testing.T) {
	written := map[string][]string{}
	for name, item := range spec().Paths.Map() {
		for method, operation := range item.Operations() {
			takes := []string{}
			for _, p := range operation.Parameters {
				if p.Value.In == "query" {
					takes = append(takes, p.Value.Name)
				}
			}
			if operation.RequestBody != nil {
				takes = append(takes, "a body")
			}
			written[method+" "+name[1:]] = takes
		}
	}

	endpoints := new(api).endpoints()
	equal(t, slices.Sorted(maps.Keys(written)), slices.Sorted(maps.Keys(endpoints)))
	for call, read := range endpoints {
		p := newParams(httptest.NewRequest(http.MethodPost, "/", nil))
		if read(p); p.takesBody {
			p.asked = append(p.asked, "a body")
		}
		if got, want := slices.Sorted(slices.Values(written[call])), slices.Sorted(slices.Values(p.asked)); !slices.Equal(got, want) {
			t.Errorf("%s is documented with %v, and reads %v", call, got, want)
		}
	}
}

// A real answer leaves out empty fields, so it cannot show that all are documented.
func TestOpenAPIHasEveryField(t *testing.T) {
	for name, value := range map[string]any{
		"Problem": problem{}, "Tally": step{}, "Message": message{}, "Ref": admin.Ref{}, "Target": admin.Target{},
		"Job": admin.Job{}, "Progress": admin.Progress{}, "Page": admin.Page{}, "Causes": admin.Causes{}, "Cause": admin.Cause{},
		"Key": admin.Key{}, "Stats": admin.Stats{}, "Limits": admin.Limits{}, "Rate": admin.Rate{}, "Window": admin.Window{},
		"Worker": admin.Worker{}, "Run": admin.Run{}, "Schedule": admin.Schedule{}, "Point": admin.Point{},
		"Finding": admin.Finding{}, "Imported": admin.Imported{},
	} {
		var want []string
		for _, field := range reflect.VisibleFields(reflect.TypeOf(value)) {
			if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag != "" && tag != "-" {
				want = append(want, tag)
			}
		}
		slices.Sort(want)
		if got := slices.Sorted(maps.Keys(spec().Components.Schemas[name].Value.Properties)); !slices.Equal(got, want) {
			t.Errorf("%s is documented with %v, and has %v", name, got, want)
		}
	}
}

func TestOpenAPIHasEveryErrorCode(t *testing.T) {
	codes := spec().Components.Schemas["Problem"].Value.Properties["code"].Value.Enum
	for _, err := range []error{ferry.ErrInvalid, ferry.ErrNotFound, ferry.ErrTooLarge, admin.ErrKeyReused, ferry.ErrRefused, ferry.ErrBacklog, ferry.ErrFull, ferry.ErrUnreachable} {
		if code := explain(err).Code; !slices.Contains(codes, any(code)) {
			t.Errorf("the code %q is not documented", code)
		}
	}
}
