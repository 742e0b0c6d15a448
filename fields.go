package ferry

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-json"

	"github.com/ferryq/ferry/internal/store"
)

var errNotFields = errors.New("a stream's entry must be a struct or a map")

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
			return nil, errNotFields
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
	value := allocate(reflect.ValueOf(into).Elem())
	switch _, own := value.Addr().Interface().(json.Unmarshaler); {
	case own || value.Kind() == reflect.Interface:
		data, _ := json.Marshal(fields)
		return json.Unmarshal(data, into)
	case value.Kind() == reflect.Struct:
		// As in JSON, a name in another case counts only if no field has it exactly.
		return cmp.Or(fillStruct(value, fields, false), fillStruct(value, fields, true))
	case value.Kind() == reflect.Map:
		value.Set(reflect.MakeMap(value.Type()))
		for name, text := range fields {
			key, element := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
			if err := cmp.Or(parseField(key, name), parseField(element, text)); err != nil {
				return fmt.Errorf("field %q: %w", name, err)
			}
			value.SetMapIndex(key, element)
		}
		return nil
	}
	return errNotFields
}

// allocate follows pointers, and gives each nil one a value.
func allocate(value reflect.Value) reflect.Value {
	for ; value.Kind() == reflect.Pointer; value = value.Elem() {
		if value.IsNil() {
			value.Set(reflect.New(value.Type().Elem()))
		}
	}
	return value
}

// fillStruct moves fields into a struct, and then into those that it embeds.
func fillStruct(into reflect.Value, fields map[string]string, anyCase bool) error {
	if len(fields) == 0 {
		return nil
	}
	var embedded []reflect.Value
	for field, value := range into.Fields() {
		tag := field.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		isStruct := value.Kind() == reflect.Struct || value.Kind() == reflect.Pointer && value.CanSet() && field.Type.Elem().Kind() == reflect.Struct
		if field.Anonymous && isStruct && name == "" {
			embedded = append(embedded, value)
			continue
		}
		if tag == "-" || !value.CanSet() {
			continue
		}
		name = cmp.Or(name, field.Name)
		text, found := takeField(fields, name, anyCase)
		if !found {
			continue
		}
		if value.Kind() == reflect.String && slices.Contains(strings.Split(options, ","), "string") {
			_ = json.Unmarshal([]byte(text), &text) // the option quotes a string once more
		}
		if err := parseField(value, text); err != nil {
			return fmt.Errorf("field %q: %w", name, err)
		}
	}
	for _, value := range embedded {
		wasNil, left := value.Kind() == reflect.Pointer && value.IsNil(), len(fields)
		if err := fillStruct(allocate(value), fields, anyCase); err != nil {
			return err
		}
		if wasNil && len(fields) == left {
			value.SetZero()
		}
	}
	return nil
}

func takeField(fields map[string]string, name string, anyCase bool) (text string, found bool) {
	if anyCase {
		for other := range fields {
			if strings.EqualFold(other, name) {
				name = other
			}
		}
	}
	text, found = fields[name]
	delete(fields, name)
	return text, found
}

// parseField reads one field's text as its type. It takes more than JSON does, such as "010" and "True".
func parseField(into reflect.Value, text string) error {
	value := allocate(into)
	pointer := value.Addr().Interface()
	_, ownJSON := pointer.(json.Unmarshaler)
	_, ownText := pointer.(encoding.TextUnmarshaler)
	switch own := ownJSON || ownText; {
	case value.Kind() == reflect.String && !own:
		value.SetString(text)
		return nil
	case value.Kind() == reflect.Interface && value.NumMethod() == 0:
		value.Set(reflect.ValueOf(text))
		return nil
	case text == "":
		return nil
	case own:
	case value.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(text)
		value.SetBool(b)
		return err
	case value.CanInt():
		n, err := strconv.ParseInt(text, 10, value.Type().Bits())
		value.SetInt(n)
		return err
	case value.CanUint():
		n, err := strconv.ParseUint(text, 10, value.Type().Bits())
		value.SetUint(n)
		return err
	case value.CanFloat():
		n, err := strconv.ParseFloat(text, value.Type().Bits())
		value.SetFloat(n)
		return err
	}
	// It is JSON, or what JSON has as a string, such as a time. Bytes can spell "null" in base64.
	_, isBytes := pointer.(*[]byte)
	if !isBytes && json.Unmarshal([]byte(text), pointer) == nil {
		return nil
	}
	quoted, _ := json.Marshal(text)
	return json.Unmarshal(quoted, pointer)
}
