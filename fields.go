package ferry

import (
	"encoding"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"github.com/goccy/go-json"

	"github.com/ferryq/ferry/internal/store"
)

// fieldMap turns a stream entry's names and values into a map.
func fieldMap(fields []string) map[string]string {
	m := make(map[string]string, len(fields)/2)
	for pair := range slices.Chunk(fields, 2) {
		m[strings.Clone(pair[0])] = strings.Clone(pair[1])
	}
	return m
}

// encodeFields returns a value's names and values in turn. Nulls are left out.
func encodeFields(value any) ([]string, error) {
	flat, ok := value.(map[string]string)
	if !ok {
		data, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		var object map[string]json.RawMessage
		if json.Unmarshal(data, &object) != nil {
			return nil, errors.New("a stream's entry must be a struct or a map")
		}
		flat = make(map[string]string, len(object))
		for name, raw := range object {
			if text := string(raw); text != "null" {
				_ = json.Unmarshal(raw, &text) // unquotes a string, and leaves anything else
				flat[name] = text
			}
		}
	}
	fields := make([]string, 0, 2*len(flat))
	for _, name := range slices.Sorted(maps.Keys(flat)) {
		fields = append(fields, name, flat[name])
	}
	return fields, nil
}

func decodeFields[T any](content store.Content, into *T) error {
	fields := fieldMap(content.Fields)
	if flat, ok := any(into).(*map[string]string); ok {
		*flat = fields
		return nil
	}
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result: into, TagName: "json", Squash: true, DecodeHook: mapstructure.DecodeHookFuncType(parseField),
	})
	if err != nil {
		return err
	}
	return decoder.Decode(fields)
}

// parseField reads one field's text as its type. The library's own weak typing
// would take "010" for octal.
func parseField(_, to reflect.Type, data any) (any, error) {
	text, ok := data.(string)
	if !ok || to.Kind() == reflect.Interface || to.Kind() == reflect.Pointer {
		return data, nil
	}
	value := reflect.New(to)
	_, ownJSON := value.Interface().(json.Unmarshaler)
	_, ownText := value.Interface().(encoding.TextUnmarshaler)
	switch field := value.Elem(); {
	case to.Kind() == reflect.String && !ownJSON && !ownText:
		return text, nil
	case text == "":
		return field.Interface(), nil
	case ownJSON || ownText:
	case to.Kind() == reflect.Bool:
		return strconv.ParseBool(text)
	case field.CanInt():
		return strconv.ParseInt(text, 10, to.Bits())
	case field.CanUint():
		return strconv.ParseUint(text, 10, to.Bits())
	case field.CanFloat():
		return strconv.ParseFloat(text, to.Bits())
	}
	// It is JSON, or what JSON has as a string, such as a time.
	if json.Unmarshal([]byte(text), value.Interface()) != nil {
		quoted, _ := json.Marshal(text)
		if err := json.Unmarshal(quoted, value.Interface()); err != nil {
			return nil, err
		}
	}
	return value.Elem().Interface(), nil
}
