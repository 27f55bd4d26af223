# The steps of downloading what Maven needs. A pom can name extensions and plugins that run, and so can its parent, so
# no step that has a network loads one. Maven runs offline and says what it lacks, and the fetch downloads just that.
set -e
wanted=$DOWNLOADS/wanted
downloader=org.apache.maven.plugins:maven-dependency-plugin
part='[A-Za-z0-9_][A-Za-z0-9_.+-]*'
# GROUP:ARTIFACT:TYPE[:CLASSIFIER]:VERSION
coordinates="$part:$part:[a-z][a-z-]*(:$part){1,2}"
absent='^\[(ERROR|FATAL)\].*(in offline mode|could not be resolved|ArtifactsNotFound)'

# Java reads neither the proxy's variable nor the bundle's.
online() {
    local proxy=${HTTPS_PROXY#*://} protocol
    {
        echo '<settings><proxies>'
        for protocol in http https; do
            echo "<proxy><id>$protocol</id><protocol>$protocol</protocol>"
            echo "<host>${proxy%:*}</host><port>${proxy##*:}</port></proxy>"
        done
        echo '</proxies></settings>'
    } >/tmp/proxies.xml
    MAVEN_OPTS=
    if [[ -n $SSL_CERT_FILE ]]; then
        javac -d /tmp "$INSTALLER/java/TrustStore.java"
        java -cp /tmp TrustStore "$SSL_CERT_FILE" /tmp/trusted.jks
        MAVEN_OPTS=-Djavax.net.ssl.trustStore=/tmp/trusted.jks
    fi
    MAVEN_OPTS=$MAVEN_OPTS mvn --batch-mode --global-settings /tmp/proxies.xml "$@"
}

pom() {
    echo "<project><modelVersion>4.0.0</modelVersion><groupId>provost</groupId><artifactId>$1</artifactId>"
    echo "<version>0</version><packaging>pom</packaging>$2</project>"
}

# Each artifact gets a module of its own, so that Maven drops no version in favour of another.
fetch() {
    local count=0 modules='' group artifact type classifier version
    cd "$(mktemp -d)"
    while IFS=: read -r group artifact type classifier version; do
        if [[ -z $version ]]; then version=$classifier classifier=; fi
        count=$((count + 1))
        modules+="<module>$count</module>"
        mkdir "$count"
        pom "wanted-$count" "<dependencies><dependency><groupId>$group</groupId><artifactId>$artifact</artifactId>
            <version>$version</version><type>$type</type><classifier>$classifier</classifier>
            </dependency></dependencies>" >"$count/pom.xml"
    done < <(grep -axE "$coordinates" "$wanted")
    pom wanted "<modules>$modules</modules>" >pom.xml
    # Some of what Maven mentions is optional, so the next offline run decides whether enough has come.
    online --quiet --fail-never "$downloader:resolve" >/tmp/fetch.log 2>&1 || true
    grep -a -m3 '^\[ERROR\]' /tmp/fetch.log >"$DOWNLOADS/errors" || true
}

# Surefire asks for its provider only once it has tests to run. Its forked JVM is told to print its version and leave.
rehearse() {
    mvn --batch-mode --offline --fail-never test -DargLine=-version -Dmaven.test.failure.ignore=true >/tmp/log 2>&1 || true
}

build() {
    rehearse
    grep -aqE "$absent" /tmp/log || exit 0
    # A build stops at the first plugin that it lacks, but the search for an unknown prefix tries them all.
    mvn --batch-mode --offline provost-unknown:goal >/tmp/plugins 2>&1 || true
    touch "$DOWNLOADS/asked"
    grep -ahE 'is missing|offline mode|could not be resolved|^\[ERROR\] [0-9]+\) ' /tmp/log /tmp/plugins |
        grep -aoE "$coordinates" | grep -avE ':maven-(deploy|install|release|site)-plugin:' |
        sed 's/\.$//' | sort -u | grep -avxFf "$DOWNLOADS/asked" >"$wanted" || true
    cat "$wanted" >>"$DOWNLOADS/asked"
    if [[ -s $wanted ]]; then exit 75; fi
    grep -aE -m1 "$absent" /tmp/log
    cat "$DOWNLOADS/errors" 2>/dev/null
    exit 1
}

case $1 in
    check)
        rehearse
        ! grep -aE -m1 "$absent" /tmp/log
        ;;
    probe) online --quiet "$downloader:help" >/dev/null ;;
    fetch) if [[ -s $wanted ]]; then fetch; fi ;;
    build) build ;;
esac
