package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/envoyproxy/protoc-gen-validate/validate"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/durationpb"

	"meshpatch.dev/meshpatch/internal/facts/istio/table"
)

// inPatches matches the packages whose messages a patch can hold.
var inPatches = regexp.MustCompile(`^envoy\.(config|extensions|type)\.(.*\.)?v3`)

// recordRules records the validation rules in the options of Envoy's API. internal/facts/envoy/rules.go says what the rows mean.
func recordRules(t *table.Table, s *sources) error {
	files, err := s.envoy()
	if err != nil {
		return err
	}
	enums := map[string]*descriptorpb.EnumDescriptorProto{}
	for _, file := range files {
		for _, enum := range file.EnumType {
			enums["."+file.GetPackage()+"."+enum.GetName()] = enum
		}
		eachMessage(file.GetPackage(), file.MessageType, func(name string, message *descriptorpb.DescriptorProto) {
			for _, enum := range message.EnumType {
				enums["."+name+"."+enum.GetName()] = enum
			}
		})
	}
	for _, file := range files {
		if !inPatches.MatchString(file.GetPackage()) {
			continue
		}
		eachMessage(file.GetPackage(), file.MessageType, func(name string, message *descriptorpb.DescriptorProto) {
			for i, oneof := range message.OneofDecl {
				if proto.GetExtension(oneof.GetOptions(), validate.E_Required).(bool) {
					t.Add(name, oneof.GetName(), "oneof "+strings.Join(membersOf(message, int32(i)), " "))
				}
			}
			for _, field := range message.Field {
				rules := proto.GetExtension(field.GetOptions(), validate.E_Rules).(*validate.FieldRules)
				if rules == nil || strings.HasPrefix(field.GetName(), "hidden_envoy_deprecated_") {
					continue
				}
				if field.OneofIndex != nil {
					t.Add(name, field.GetName(), "optional")
				}
				ruleWriter{t, name, enums[field.GetTypeName()]}.field(field.GetName(), rules)
			}
		})
	}
	return nil
}

func membersOf(message *descriptorpb.DescriptorProto, oneof int32) []string {
	var names []string
	for _, field := range message.Field {
		if field.OneofIndex != nil && field.GetOneofIndex() == oneof && !strings.HasPrefix(field.GetName(), "hidden_envoy_deprecated_") {
			names = append(names, field.GetName())
		}
	}
	return names
}

func eachMessage(prefix string, messages []*descriptorpb.DescriptorProto, visit func(string, *descriptorpb.DescriptorProto)) {
	for _, message := range messages {
		visit(prefix+"."+message.GetName(), message)
		eachMessage(prefix+"."+message.GetName(), message.NestedType, visit)
	}
}

// ruleWriter writes the rules of one field. enum is the field's type, if that is one.
type ruleWriter struct {
	table   *table.Table
	message string
	enum    *descriptorpb.EnumDescriptorProto
}

func (w ruleWriter) field(item string, rules *validate.FieldRules) {
	rules.ProtoReflect().Range(func(_ protoreflect.FieldDescriptor, ofType protoreflect.Value) bool {
		ofType.Message().Range(func(rule protoreflect.FieldDescriptor, value protoreflect.Value) bool {
			w.rule(item, rules, rule, value)
			return true
		})
		return true
	})
}

func (w ruleWriter) rule(item string, all *validate.FieldRules, rule protoreflect.FieldDescriptor, value protoreflect.Value) {
	add := func(words ...string) { w.table.Add(w.message, item, strings.Join(words, " ")) }
	switch name := string(rule.Name()); {
	case name == "items" || name == "keys" || name == "values":
		w.field(item+" "+name, value.Message().Interface().(*validate.FieldRules))
	case name == "strict" || name == "defined_only":
	case name == "well_known_regex" && !all.GetString_().GetStrict():
		add("one_line")
	case name == "well_known_regex":
		add(strings.ToLower(all.GetString_().GetWellKnownRegex().String()))
	case rule.Kind() == protoreflect.BoolKind && name != "const":
		if value.Bool() {
			add(name)
		}
	case rule.IsList():
		words := []string{name}
		for i := range value.List().Len() {
			words = append(words, w.text(value.List().Get(i)))
		}
		add(words...)
		// An absent enum is its value 0.
		if w.enum != nil && !strings.Contains(item, " ") && slices.Contains(words, w.enum.Value[0].GetName()) == (name == "not_in") {
			add("nonzero")
		}
	default:
		add(name, w.text(value))
	}
}

// text gives a number, seconds, an enum value's name or a quoted string.
func (w ruleWriter) text(value protoreflect.Value) string {
	switch v := value.Interface().(type) {
	case string:
		return strconv.Quote(v)
	case protoreflect.Message:
		if duration, ok := v.Interface().(*durationpb.Duration); ok {
			return strconv.FormatFloat(float64(duration.Seconds)+float64(duration.Nanos)/1e9, 'f', -1, 64)
		}
	case int32:
		for _, each := range w.enum.GetValue() {
			if each.GetNumber() == v {
				return each.GetName()
			}
		}
	}
	return fmt.Sprint(value.Interface())
}
