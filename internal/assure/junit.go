package assure

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr"`
	Failure *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Diff    string `xml:",chardata"`
}

// JUnit returns the report as JUnit XML, with one test suite for each file.
func (r *Report) JUnit() []byte {
	all := struct {
		XMLName  xml.Name      `xml:"testsuites"`
		Tests    int           `xml:"tests,attr"`
		Failures int           `xml:"failures,attr"`
		Suites   []*junitSuite `xml:"testsuite"`
	}{Tests: len(r.Scenarios), Failures: r.Failed}
	for k, s := range r.Scenarios {
		if k == 0 || s.File != r.Scenarios[k-1].File {
			all.Suites = append(all.Suites, &junitSuite{Name: s.File})
		}
		suite, c := all.Suites[len(all.Suites)-1], junitCase{Name: s.Name, Class: s.File, File: s.File, Line: s.Line}
		if f := s.Failure; f != nil {
			c.Failure = &junitFailure{fmt.Sprintf("%s:%d: %s", s.File, f.Line, f.Step), strings.Join(f.Lines(), "\n")}
			suite.Failures++
		}
		suite.Tests++
		suite.Cases = append(suite.Cases, c)
	}
	text, _ := xml.MarshalIndent(all, "", "  ") // strings and numbers cannot fail to marshal
	return slices.Concat([]byte(xml.Header), text, []byte("\n"))
}
