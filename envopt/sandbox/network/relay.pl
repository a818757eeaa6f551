# relay.py, for an image without Python: every Debian and Ubuntu system has this much of Perl.
use strict;
use IO::Select;
use IO::Socket::INET;
use constant {OPEN => 0, DATA => 1, TAKEN => 2, CLOSE => 3, HEADER => 9, CHUNK => 1 << 16, WINDOW => 8};

$| = 1;
$SIG{PIPE} = 'IGNORE';
binmode STDIN;
binmode STDOUT;

my @listeners = map {
    IO::Socket::INET->new(LocalAddr => '127.0.0.1', LocalPort => $_, Listen => 512, ReuseAddr => 1) or die $@
} @ARGV;
print join(' ', map { $_->sockport } @listeners), "\n";

my (%connections, $numbers, $input);

sub send_frame { print pack('C N N/a*', @_) or exit }

sub finish { send_frame(CLOSE, $_[0], '') if delete $connections{$_[0]} }

sub take_frames {
    sysread(STDIN, $input, CHUNK, length $input) or exit;
    while (length $input >= HEADER) {
        my ($kind, $number, $length) = unpack 'C N N', $input;
        last if length $input < HEADER + $length;
        my $data = substr substr($input, 0, HEADER + $length, ''), HEADER;
        my $connection = $connections{$number} or next;
        if ($kind == TAKEN) { $connection->{window}++ }
        else { push @{$connection->{arrived}}, $kind == DATA ? $data : undef }
    }
}

sub upload {
    my ($number, $connection) = @_;
    my $count = sysread $connection->{client}, my $data, CHUNK;
    return $!{EAGAIN} || finish($number) unless defined $count;
    send_frame(DATA, $number, $data);
    $connection->{window}--;
    $connection->{ended} = !$count;
}

sub download {
    my ($number, $connection) = @_;
    my $arrived = $connection->{arrived};
    return finish($number) unless defined $arrived->[0];
    my $count = syswrite $connection->{client}, $arrived->[0];
    return $!{EAGAIN} || finish($number) unless defined $count;
    substr $arrived->[0], 0, $count, '';
    return if length $arrived->[0];
    shift @$arrived;
    send_frame(TAKEN, $number, '');
}

while (1) {
    my @uploading = map { $_->{client} } grep { $_->{window} && !$_->{ended} } values %connections;
    my @downloading = map { $_->{client} } grep { @{$_->{arrived}} } values %connections;
    my @ready = IO::Select->select(IO::Select->new(\*STDIN, @listeners, @uploading), IO::Select->new(@downloading));
    my ($readable, $writable) = map { +{map { fileno($_) => 1 } @{$_ || []}} } @ready[0, 1];
    take_frames() if $readable->{fileno STDIN};
    for my $number (keys %connections) {
        my $connection = $connections{$number};
        my $descriptor = fileno $connection->{client};
        upload($number, $connection) if $readable->{$descriptor};
        download($number, $connection) if $writable->{$descriptor} && $connections{$number};
    }
    for my $index (grep { $readable->{fileno $listeners[$_]} } 0 .. $#listeners) {
        my $client = $listeners[$index]->accept or next;
        $client->blocking(0);
        $connections{++$numbers} = {client => $client, window => WINDOW, arrived => []};
        send_frame(OPEN, $numbers, chr $index);
    }
}
