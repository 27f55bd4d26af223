# frozen_string_literal: true

# The Gemfile that the fetch uses. It takes names, versions and addresses from a list, and runs nothing in that.

require 'json'

wanted = JSON.parse(File.read(ENV.fetch('WANTED')))
web = ->(address) { String(address).match?(%r{\Ahttps?://}) ? address : abort("#{address} is not on the web") }

wanted['sources'].each { |address| source web.call(address) }
wanted['gems'].each do |name, versions, address|
  gem String(name), *versions.map { |version| String(version) }, address ? { source: web.call(address) } : {}
end
